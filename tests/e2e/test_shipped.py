"""
What is shipped beside the program: configs, the manual of settings, units and completions.

A preset or an example is only ever served with its url replaced by the scripted origin's.
"""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import Reply
from harness.process import BINARY

TOP = Path(__file__).parents[2]
PRESETS = sorted((TOP / "conf/presets").glob("*.conf"))
EXAMPLES = sorted((TOP / "conf/examples").glob("*.conf"))
MANUAL = (TOP / "man/weir.conf.5").read_text()


def variables_of(text):
    return {name: "stand-in" for name in re.findall(r"(?m)^[^#\n]*\$\{(\w+)\}", text)}


def output_of(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def test_every_setting_is_documented():
    rows = re.findall(r'\{"([a-z-]+)", \w[^,]*, ([^,]*),', (TOP / "src/config/table.c").read_text())
    documented = dict(re.findall(r"(?m)^\.It Ic (\S+) No = (.*)", MANUAL))

    assert len(rows) > 40
    assert {name: bool(re.search("LINES|REPEATABLE", flags)) for name, flags in rows} == {
        name: rest.endswith("*") for name, rest in documented.items()}


@pytest.mark.parametrize("path", PRESETS, ids=lambda path: path.stem)
def test_preset_loads_with_its_variables_and_not_without(make_weir, path):
    text = path.read_text()
    weir = make_weir(f"[api a]\npreset = {path.stem}")
    row = re.search(rf"(?m)^\.It {path.stem} Ta .*", MANUAL)[0]

    assert re.search(r"Source: .*https://.*noted \d{4}-", text, re.DOTALL)
    assert weir.run("check", env=variables_of(text)).stderr == ""
    for name in variables_of(text):
        assert name in row
        assert f"{name} is not set" in weir.run("check", status=2).stderr


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_example_loads(make_weir, path):
    text = path.read_text()

    assert make_weir(text, env=variables_of(text)).run("check").stderr == ""


def test_commented_config_loads_as_it_is_and_uncommented(make_weir):
    text = (TOP / "conf/weir.conf").read_text()
    uncommented = re.sub(r"(?m)^# (?=\[|[a-z-]+ +=)", "", text)

    assert uncommented != text
    for config in text, uncommented:
        assert make_weir(config, env=variables_of(uncommented)).run("check").stderr == ""


def test_example_of_the_manual_loads(make_weir):
    text = re.search(r"(?s)\.Bd[^\n]*\n(.*?)\.Ed", MANUAL)[1]

    assert make_weir(text, env=variables_of(text)).run("check").stderr == ""


def start_preset(start_weir, origin, name, **env):
    return start_weir(f"[api a]\npreset = {name}\nurl = {origin.url('')}\ninterval = 0\nwait = 0",
                      env=env)


def test_alpha_vantage_preset_sees_a_refusal_in_a_200(origin, start_weir):
    weir = start_preset(start_weir, origin, "alpha-vantage", ALPHA_VANTAGE_KEY="hunter2")
    origin.on("/query*", Reply('{"Information": "hunter2 has had its 25 requests"}'))

    assert "hunter2" not in weir.get("/a/query?f=1").text
    assert weir.get("/a/query?f=2").status == 429
    assert [arrival.target for arrival in origin.arrivals] == ["/query?f=1&apikey=hunter2"]


def test_celestrak_preset_fetches_each_set_once_and_halts(origin, start_weir):
    weir = start_preset(start_weir, origin, "celestrak")
    origin.on("/gone", Reply("", 404))

    assert weir.get("/a/set").status == 200
    weir.run("purge", "a")
    assert [weir.get(f"/a/{name}").status for name in ("set", "gone", "other")] == [429, 404, 429]
    assert len(origin.arrivals) == 2


@needs("systemd-analyze")
@pytest.mark.parametrize("kind", ["system", "user"])
def test_systemd_accepts_the_unit(tmp_path, kind):
    unit = tmp_path / "weir.service"
    template = (TOP / f"contrib/systemd/{kind}.service.in").read_text()
    unit.write_text(
        template.replace("@bindir@", str(BINARY.parent)).replace("@sysconfdir@", "/etc"))
    result = subprocess.run(
        ["systemd-analyze", f"--{kind}", "--man=no", "verify", unit], text=True,
        capture_output=True, env=os.environ | {"XDG_RUNTIME_DIR": str(tmp_path)})

    assert result.returncode == 0, result.stderr
    assert "weir" not in result.stderr


def complete_in_bash(line, env):
    script = ('source "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1));'
              '_weir weir "${@: -1}" "${@: -2:1}"; printf "%s\\n" "${COMPREPLY[@]}"')
    return output_of("bash", "-c", script, "-", TOP / "contrib/completions/weir.bash",
                     *line.split(" "), env=env)


def complete_in_fish(line, env):
    return output_of("fish", "--no-config", "-c", "source $argv[1]; complete -C $argv[2]",
                     TOP / "contrib/completions/weir.fish", line, env=env)


def complete_in_zsh(line, env):
    """The completion system needs a terminal, so _describe is a stand-in that prints."""
    script = ('_describe() { print -l -- ${(M)${(P)2}:#$PREFIX*} }; file=$1; shift; words=("$@");'
              'CURRENT=$#; PREFIX=$words[-1]; () { source $file }')
    return output_of("zsh", "-fc", script, "zsh", TOP / "contrib/completions/_weir",
                     *line.split(" "), env=env)


@pytest.mark.parametrize("complete", [complete_in_bash,
                                      pytest.param(complete_in_fish, marks=needs("fish")),
                                      pytest.param(complete_in_zsh, marks=needs("zsh"))])
def test_completion(tmp_path, complete):
    env = {"PATH": f"{BINARY.parent}:{os.environ['PATH']}", "HOME": str(tmp_path)}

    def words(line):
        return set(re.findall(r"(?m)^[a-z-]+", complete(line, env)))

    assert words("weir re") == {"release", "reload"}
    assert {"serve", "is-stale", "explain", "watch"} <= words("weir ")
    assert {"--now", "--zone", "--config", "--state"} <= words("weir is-stale --")
    assert words("weir check --q") == {"--quiet"}

"""The servers that are measured, each on a loopback port, and what they cost."""

import contextlib
import getpass
import os
import re
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import time
import urllib.request
from pathlib import Path

from harness import BINARY, Authority, Weir, wait_until

PROGRAMS = BINARY.parent / "tests/bench"
TEMPLATES = Path(__file__).parent / "peers"
LOAD_CORE, SERVER_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
MEMORY_DISK = "/dev/shm"
VARNISH_LOG_MASK = ",".join(f"-{tag}" for tag in """
    ReqHeader ReqUnset RespHeader RespUnset ReqMethod ReqURL ReqProtocol RespProtocol RespStatus
    RespReason Timestamp VCL_call VCL_return ReqAcct ReqStart Hit Filters""".split())


def pinned(core):
    return ["taskset", "--cpu-list", str(core)]


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as sock:
        return sock.getsockname()[1]


def family(pid):
    children = "".join(path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children"))
    return [pid] + [member for child in children.split() for member in family(int(child))]


def proc_number(path, name):
    return int(re.search(rf"^{name}:\s*(\d+)", Path(path).read_text(), re.MULTILINE)[1])


class Server:
    """A process and its descendants. `forwards` says that it takes CONNECT."""

    def __init__(self, name, pid, port, forwards=False):
        self.name, self.pid, self.port, self.forwards = name, pid, port, forwards

    def cpu_seconds(self):
        # The number that clock_getcpuclockid(3) gives: user and system time, of all threads.
        return sum(time.clock_gettime(~pid << 3 | 2) for pid in family(self.pid))

    def megabytes(self):
        """Proportional set size, so that pages shared with its own workers count once."""
        return sum(proc_number(f"/proc/{pid}/smaps_rollup", "Pss")
                   for pid in family(self.pid)) / 1024


class Origin(Server):
    """Answers every path with `size` cacheable bytes."""

    def __init__(self, server, size, authority):
        super().__init__(server.name, server.pid, server.port)
        self.size, self.tls = size, authority is not None
        self.address = f"127.0.0.1:{self.port}"
        self.base = f"{'https' if self.tls else 'http'}://{self.address}"
        context = ssl.create_default_context(cafile=authority.pem) if authority else None
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=context))

    def count(self):
        with self._opener.open(f"{self.base}/count") as answer:
            return int(answer.read())


class Lab(contextlib.ExitStack):
    """Starts servers, and on leaving stops them and removes their files."""

    def __init__(self):
        super().__init__()
        self.authority = Authority(self.folder())
        self._leaf = self.authority.issue(["127.0.0.1"])

    def folder(self, parent=None):
        path = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="weir-", dir=parent)))
        path.chmod(0o755)
        return path

    def origin(self, size, tls=False):
        return Origin(self.bare(size, tls, LOAD_CORE), size, self.authority if tls else None)

    def floor(self, size):
        port = free_port()
        return self._start("floor", port, [PROGRAMS / "floor", port, size])

    def bare(self, size, tls=False, core=SERVER_CORE):
        port = free_port()
        command = [PROGRAMS / "bare", port, size, *(self._leaf if tls else ())]
        return self._start("bare libmicrohttpd", port, command, core=core)

    def unstarted_weir(self, config):
        weir = Weir(self.folder(), config, wrapper=pinned(SERVER_CORE))
        del weir.env["G_SLICE"]
        self.callback(weir.close)
        return weir

    def weir(self, config="interval = 0", name="weir"):
        trusting = f"upstream-ca = {self.authority.pem}\n{config}"
        return serving(self.unstarted_weir(trusting).start(), name)

    def nginx(self, origin, second_origin=None, on_disk=False):
        """Its cache is files, which live in memory unless `on_disk`."""
        folder, port = self.folder(None if on_disk else MEMORY_DISK), free_port()
        # sendfile wins on large bodies and loses on small ones.
        config = fill("nginx.conf", folder, PORT=port, ORIGIN=origin.base,
                      SECOND_ORIGIN=(second_origin or origin).base, SSL="ssl" * origin.tls,
                      SENDFILE="on" if origin.size >= 65536 else "off",
                      CERTIFICATE=self._leaf[0], KEY=self._leaf[1])
        return self._start("nginx", port, ["nginx", "-e", "stderr", "-p", folder, "-c", config])

    def varnish(self, origin):
        """It needs a thread for each active connection, so it gets one pool on the one core."""
        port = free_port()
        parameters = ["thread_pools=1", "thread_pool_min=200", "timeout_idle=3600",
                      "listen_depth=4096", f"vsl_mask={VARNISH_LOG_MASK}"]
        return self._start("Varnish", port, [
            "varnishd", "-F", "-a", f"127.0.0.1:{port}", "-T", "none", "-b", origin.address,
            "-n", self.folder() / "work", "-s", "malloc,512m", *(f"-p{p}" for p in parameters)])

    def traffic_server(self, origin):
        folder, port = self.folder(MEMORY_DISK), free_port()
        user = "trafficserver" if os.geteuid() == 0 else getpass.getuser()
        fill("records.config", folder, PORT=port, USER=user)
        (folder / "remap.config").write_text(f"map {origin.base}/ {origin.base}/\n")
        (folder / "storage.config").write_text(f"{folder} 2G\n")
        (folder / "ip_allow.yaml").write_text(
            "ip_allow: [{apply: in, ip_addrs: 127.0.0.0/8, action: allow, methods: ALL}]\n")
        for name in "plugin cache parent hosting volume ssl_multicert splitdns".split():
            (folder / f"{name}.config").touch()
        command = ["traffic_server", f"--run-root={fill('runroot.yaml', folder)}"]
        hand_over(folder, user)
        return self._start("Traffic Server", port, command)

    def squid(self, origin, on_disk=False):
        folder, port = self.folder(), free_port()
        (folder / "hosts").write_text("".join(f"127.0.0.{n} host{n}\n" for n in range(1, 10)))
        port_options = extra = ""
        if origin.tls:
            port_options = (f"ssl-bump tls-cert={shutil.copy(self.authority.pem, folder)} "
                            f"tls-key={shutil.copy(self.authority.key, folder)}")
            extra = f"include {fill('squid-bump.conf', folder)}"
            subprocess.run(["/usr/lib/squid/security_file_certgen", "-c", "-s",
                            folder / "certificates", "-M", "4MB"], check=True, capture_output=True)
        if on_disk:
            extra = f"cache_dir aufs {folder}/cache 1024 16 16"
        config = fill("squid.conf", folder, PORT=port, PORT_OPTIONS=port_options, EXTRA=extra)
        command = ["squid", "-N", "-n", f"bench{port}", "-f", config]
        hand_over(folder, "proxy")
        if on_disk:
            subprocess.run([*command, "-z"], check=True, capture_output=True)
        return self._start("Squid", port, command, forwards=True)

    def peers(self, origin):
        return [start(origin)
                for start in (self.nginx, self.traffic_server, self.varnish, self.squid)]

    def _start(self, name, port, command, core=SERVER_CORE, forwards=False):
        log = self.folder() / "log"
        # RES_OPTIONS keeps the C library from sending any DNS query.
        env = os.environ | {"RES_OPTIONS": "attempts:0"}
        with log.open("w") as output:
            process = subprocess.Popen(
                [*pinned(core), *map(str, command)], env=env, cwd=log.parent,
                stdin=subprocess.DEVNULL, stdout=output, stderr=output, start_new_session=True)
        self.callback(stop, process)

        def listening():
            assert process.poll() is None, (
                f"{name} did not start (contrib/bootstrap bench installs it):\n{log.read_text()}")
            with socket.socket() as sock:
                return sock.connect_ex(("127.0.0.1", port)) == 0

        wait_until(listening, name)
        return Server(name, process.pid, port, forwards)


def serving(weir, name="weir"):
    return Server(name, weir.process.pid, weir.port, forwards=True)


def stop(process):
    """Politely first, so that it removes its shared memory."""
    process.terminate()
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(5)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def fill(template, folder, **values):
    values["FOLDER"] = folder
    text = re.sub(r"@(\w+)@", lambda m: str(values[m[1]]), (TEMPLATES / template).read_text())
    (folder / template).write_text(text)
    return folder / template


def hand_over(folder, user):
    """Started by root, a peer runs as its own user."""
    if os.geteuid() == 0:
        subprocess.run(["chown", "-R", user, folder], check=True)

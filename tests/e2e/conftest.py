"""The fixtures. Whatever they start is stopped, and checked, when the test ends."""

import contextlib
import itertools

import pytest

pytest.register_assert_rewrite("harness")

from harness import BINARY, Authority, Origin, Postgres, Weir  # noqa: E402
from harness.machine import PrivateMounts  # noqa: E402


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    """The authority of TLS origins. weir trusts it given f"upstream-ca = {authority.pem}"."""
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def make_weir(tmp_path):
    """make_weir(config, ...) gives a Weir that is not yet started."""
    numbers = itertools.count()

    def close(weir):
        print(f"--- log of {weir.folder.name}\n{weir.log[-8000:]}")  # shown if the test fails
        weir.close()

    def make(config=None, **options):
        weir = Weir(tmp_path / f"weir{next(numbers)}", config, **options)
        stack.callback(close, weir)
        return weir

    with contextlib.ExitStack() as stack:
        yield make


@pytest.fixture
def start_weir(make_weir):
    """start_weir(config, ...) gives a Weir that is listening."""
    return lambda config=None, **options: make_weir(config, **options).start()


@pytest.fixture
def make_origin(authority, make_weir):
    """
    make_origin(host, port, tls) gives an Origin; `tls` is True or a context. Origins close
    before weir is stopped, so that it has no hanging fetch to drain.
    """
    def make(host="127.0.0.1", port=0, tls=None):
        origin = Origin(host, port, authority.server_context() if tls is True else tls)
        stack.callback(origin.close)
        return origin

    with contextlib.ExitStack() as stack:
        yield make


@pytest.fixture
def origin(make_origin):
    return make_origin()


@pytest.fixture
def tls_origin(make_origin):
    return make_origin(tls=True)


@pytest.fixture
def mounts():
    with contextlib.closing(PrivateMounts()) as private:
        yield private


@pytest.fixture(scope="session")
def postgres_server():
    if not Postgres.PROGRAMS or b"libpq" not in BINARY.read_bytes():
        pytest.skip("needs PostgreSQL, and a weir built with libpq")
    with contextlib.closing(Postgres()) as server:
        yield server


@pytest.fixture
def postgres(postgres_server):
    """A running server, whose `url` names an empty database."""
    postgres_server.thaw()
    if not postgres_server.process:
        postgres_server.start()
    postgres_server.new_database()
    return postgres_server

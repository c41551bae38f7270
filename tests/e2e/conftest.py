"""The fixtures of the end-to-end tests. The markers are listed in pyproject.toml, and explained in docs/testing.md."""

import functools
import os
import shutil
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("driver", "machine")

from compiler import ROOT, compile_program  # noqa: E402
from driver import Spent  # noqa: E402
from guest import KERNELS, Guest  # noqa: E402
from images import call, debian_file  # noqa: E402
from machine import Machine  # noqa: E402

SOURCES = ("bpf", "perf", "basic")


def pytest_addoption(parser):
    parser.addoption("--guests", action="store_true", help="run the tests that are marked for guests, in guests")


def guests_of(test):
    marker = test.get_closest_marker("guest_only") or test.get_closest_marker("guest")
    return (marker.args or KERNELS) if marker else ()


def pytest_generate_tests(metafunc):
    if metafunc.config.getoption("guests") and guests_of(metafunc.definition):
        metafunc.parametrize("machine", guests_of(metafunc.definition), indirect=True)
    marker = metafunc.definition.get_closest_marker("sources")
    if marker:
        metafunc.parametrize("source", marker.args or SOURCES, indirect=True)


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Tests of one guest run together, so that it boots once."""
    if config.getoption("guests"):
        kept = sorted(filter(guests_of, items), key=lambda item: item.callspec.params["machine"])
    else:
        kept = [item for item in items if not item.get_closest_marker("guest_only")]
    config.hook.pytest_deselected(items=list(set(items) - set(kept)))
    items[:] = kept


@pytest.fixture(scope="session")
def scratch():
    """Holds the session's files. Every user may enter it, unlike pytest's own."""
    with tempfile.TemporaryDirectory(prefix="spent-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


@pytest.fixture
def tmp_path(scratch):
    """The test's working folder, which a plain user may write to."""
    folder = Path(tempfile.mkdtemp(dir=scratch))
    folder.chmod(0o777)
    return folder


@pytest.fixture(scope="session")
def host(scratch):
    """This machine, with a copy of $SPENT or build/spent that every user may run."""
    copy = Path(shutil.copy(os.environ.get("SPENT", ROOT / "build" / "spent"), scratch / "spent"))
    copy.chmod(0o755)
    return Machine(copy)


@pytest.fixture(scope="session")
def booted():
    """The one guest that is up, if any."""
    guests = []
    yield guests
    for guest in guests:
        guest.close()


@pytest.fixture
def machine(request, host, booted):
    if not hasattr(request, "param"):
        return host
    if booted and (booted[0].name != request.param or not booted[0].is_running()):
        booted.pop().close()
    if not booted:
        booted.append(Guest(request.param, host.spent))
    booted[0].paranoid = None
    return booted[0]


@pytest.fixture(autouse=True)
def source(request):
    """The source that the `sources` marker chose, or None."""
    return getattr(request, "param", None)


@pytest.fixture
def spent(request, machine, host, tmp_path, source):
    marker = request.node.get_closest_marker("sources")
    as_root = source == "bpf" or (marker and marker.kwargs.get("as_root"))
    if as_root and not machine.is_root:
        pytest.skip("needs root")
    plain = bool(source) and not as_root
    if plain and source == "perf" and not machine.allow_perf_events():
        if not machine.is_root:
            pytest.skip("perf_event_paranoid denies perf events")
        plain = False
    return Spent(machine, host, tmp_path, plain, source)


@pytest.fixture
def program(machine):
    """program("beat", "-static") compiles tests/programs/beat.c for the test's machine, and returns its path."""
    return functools.partial(compile_program, prefix=machine.compiler_prefix)


@pytest.fixture(autouse=True)
def root_only(request, machine):
    if request.node.get_closest_marker("root") and not machine.is_root:
        pytest.skip("needs root")


@pytest.fixture(scope="session")
def nginx(scratch):
    """Debian's, unpacked: installing it would start a server on every address."""
    architecture = call("dpkg", "--print-architecture").strip()
    return shutil.copy(debian_file("nginx", architecture, "usr/sbin/nginx"), scratch)

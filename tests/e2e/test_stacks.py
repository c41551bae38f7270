"""Stacks that are hard to unwind come out right, or are marked."""

import os
import subprocess

import pytest

from compiler import PROGRAMS, public_folder

TRUNCATED = "[truncated]"
also_on_arm64 = pytest.mark.guest("arm64-icount")


def in_order(frames, names):
    remaining = iter(frames)
    return all(name in remaining for name in names)


def share(stacks, among, test):
    """Of the time in stacks that hold the function `among`."""
    chosen = [(frames, weight) for frames, weight in stacks if among in frames]
    assert chosen, f"no stack holds {among}: {stacks[:10]}"
    return sum(weight for frames, weight in chosen if test(frames)) / sum(weight for _, weight in chosen)


def assert_complete(stacks, *path):
    """Every stack through the path's last function has the whole path, and a root."""
    found = [frames for frames, _ in stacks if path[-1] in frames]
    assert found, stacks[:10]
    assert [frames for frames in found if TRUNCATED in frames or not in_order(frames, path)] == []


def assert_complete_or_marked(stacks, *path):
    assert share(stacks, path[-1], lambda frames: frames[1] == TRUNCATED or in_order(frames, path)) == 1


@pytest.fixture
def shape(spent, program):
    def record(*arguments, flags=(), rate=2000):
        return spent.record(program("stack_shapes", *flags), *arguments, options=["-F", rate])
    return record


@also_on_arm64
@pytest.mark.sources()
@pytest.mark.parametrize("path", [
    "main prologues tiny_caller tiny_leaf",
    "main callback compare",
    "main signals outer_handler inner_handler spin",
    "main aligned spin",
    "main assembly bare_loop",
    "main generated spin",
], ids=lambda path: path.split()[1])
def test_complete(shape, path):
    assert_complete(shape(path.split()[1]).stacks(), *path.split())


@also_on_arm64
@pytest.mark.sources()
def test_a_thread_has_a_root_too(shape):
    assert_complete(shape("thread").stacks(), "in_thread", "spin")


@also_on_arm64
@pytest.mark.sources()
def test_the_vdso(shape):
    stacks = shape("vdso").stacks()
    assert_complete(stacks, "main", "vdso")
    assert share(stacks, "stack_shapes", lambda frames: TRUNCATED in frames) < 0.02


@also_on_arm64
@pytest.mark.sources("bpf", "basic")  # Its time is in the kernel, which perf hides from a plain user.
def test_vfork(shape):
    stacks = shape("vforks").stacks()
    assert_complete(stacks, "main", "vforks")
    assert share(stacks, "stack_shapes", lambda frames: TRUNCATED in frames) < 0.02


@pytest.mark.sources()
@pytest.mark.parametrize("depth", [100, 1000, 20000])
def test_recursion(shape, source, depth):
    recording = shape("recursion", depth, rate=500)
    stacks = recording.stacks()
    if source == "perf" and depth == 20000:  # The kernel copies at most 64 KB.
        assert share(stacks, "spin", lambda frames: frames[1] == TRUNCATED) == 1
        assert "complete" in recording.result.stderr
    else:
        assert_complete_or_marked(stacks, "main", "recursion", "spin")  # A busy machine may fill bpf's ring.
        assert share(stacks, "spin", lambda frames: "main" in frames and frames.count("descend") == depth) > 0.8
    report = recording.report()
    assert report.share(function="spin") > 0.6
    assert 0.6 < report.share("total_s", function="descend") <= 1.000001


@pytest.mark.sources()
@pytest.mark.parametrize("touched", [0, 1])
def test_a_frame_of_128_kb(shape, source, touched):
    check = assert_complete_or_marked if source == "perf" else assert_complete
    check(shape("big_frame", touched).stacks(), "main", "big_frame", "spin")


@pytest.mark.sources()
def test_a_leaf_is_split_between_its_callers(shape):
    recording = shape("two_callers")
    report = recording.report()
    thrice, once = (report.one(function=name)["total_s"] for name in ("copy_thrice", "copy_once"))
    error = (0.75 * 0.25 / report.total("samples")) ** 0.5
    assert thrice / (thrice + once) == pytest.approx(0.75, abs=0.02 + 5 * error)
    assert share(recording.stacks(), "two_callers", lambda frames: {"copy_thrice", "copy_once"} & set(frames)) > 0.9


@also_on_arm64
@pytest.mark.sources("perf")
@pytest.mark.parametrize("flags", [
    "-fno-asynchronous-unwind-tables -fno-unwind-tables",
    "-fno-asynchronous-unwind-tables -fno-unwind-tables -g0 -fno-omit-frame-pointer",
    "-fno-asynchronous-unwind-tables -fno-unwind-tables -g0",
    "-static",
    "-O0",
], ids=["debug_frame", "frame_pointers", "nothing", "no_header", "unoptimised"])
def test_other_kinds_of_unwind_information(shape, flags):
    assert_complete(shape("prologues", flags=flags.split()).stacks(), "main", "prologues", "tiny_caller", "tiny_leaf")


@pytest.mark.guest_only("arm64-icount")
@pytest.mark.sources()
def test_signed_return_addresses(shape):
    stacks = shape("signals", flags=["-mbranch-protection=standard"]).stacks()
    assert_complete(stacks, "main", "signals", "outer_handler", "inner_handler", "spin")


@also_on_arm64
@pytest.mark.sources()
def test_other_stacks_are_followed_or_marked(shape):
    assert_complete_or_marked(shape("signals", 1).stacks(), "main", "signals", "outer_handler", "inner_handler", "spin")
    recording = shape("fiber")
    assert share(recording.stacks(), "spin", lambda frames: "in_fiber" in frames and "main" not in frames) == 1
    assert recording.report().share(function="spin") > 0.6


@pytest.mark.sources()
def test_go(spent):
    binary = public_folder() / "goroutines"
    subprocess.run(["go", "build", "-o", binary, PROGRAMS / "goroutines.go"], check=True, umask=0o022,
                   env={**os.environ, "GOCACHE": str(public_folder() / "go-cache")})
    stacks = spent.record(binary).stacks()
    # Go's own signal handlers run on another stack.
    assert share(stacks, "main.fibonacci", lambda frames: "main.worker" in frames and TRUNCATED not in frames) > 0.97


def truncated_share(stacks):
    return sum(weight for frames, weight in stacks if TRUNCATED in frames) / sum(weight for _, weight in stacks)


@pytest.mark.sources()
def test_openssl_s_assembly(spent):
    script = "import hashlib\nfor name in 'sha512', 'sha256', 'sha1', 'sha3_256': hashlib.new(name, bytes(50_000_000))"
    assert truncated_share(spent.record("/usr/bin/python3", "-c", script).stacks()) < 0.02


@pytest.mark.sources("bpf")
@pytest.mark.parametrize("command", [
    "clang++ -O2 -fsyntax-only -xc++ -include regex /dev/null",
    "g++ -O2 -fsyntax-only -xc++ -include regex /dev/null",
    "/usr/bin/python3 -c 'import json; [json.loads(json.dumps([{1: [i]}] * 99)) for i in range(3000)]'",
    "sqlite3 :memory: 'select count(distinct value % 9973) from generate_series(1, 2000000)'",
], ids=["clang", "gcc", "python", "sqlite"])
def test_real_programs(spent, command):
    assert truncated_share(spent.record("sh", "-c", command, options=["-F", 5000]).stacks()) <= 0.005

"""Generated code has names, from perf maps and jitdump files."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from compiler import PROGRAMS


def record_and_tidy(spent, *command, **options):
    recording = spent.record(*command, **options)
    for row in recording.table("processes"):
        Path(f"/tmp/perf-{row['pid']}.map").unlink(missing_ok=True)
    return recording


def generated(recording):
    return recording.report().where(module="[jit]")


def hottest_stack(recording, leaf):
    return max((stack for stack in recording.stacks() if leaf in stack[0]), key=lambda stack: stack[1])[0]


def summary(recording):
    return " ".join(recording.result.stderr.split())


@pytest.mark.sources()
@pytest.mark.parametrize("mode", ["dump", "late-dump"])
def test_a_jitdump_is_resolved_by_time(spent, program, mode):
    recording = spent.record(program("generate_code"), mode)
    assert generated(recording).share(function="first") == pytest.approx(0.75, abs=0.1)
    assert generated(recording).share(function="second") == pytest.approx(0.25, abs=0.1)
    assert hottest_stack(recording, "first")[-3:] == ["main", "run", "first"]
    assert [row["line"] for row in recording.report("--by", "line").where(file="script.txt")] == [11, 22]
    assert any(row["loop_depth"] and row["self_s"] for row in recording.table("annotate", "second"))


@pytest.mark.sources()
def test_in_a_perf_map_the_later_entry_wins(spent, program):
    assert generated(record_and_tidy(spent, program("generate_code"), "map")).share(function="second") == 1


@pytest.mark.guest("arm64-icount")
def test_a_child_runs_its_parents_code(spent, program):
    assert generated(record_and_tidy(spent, program("generate_code"), "fork")).share(function="first") == 1


@pytest.mark.root
@pytest.mark.parametrize("mode", ["map", "dump"])
def test_a_container_with_its_own_tmp(spent, program, mode):
    script = f"exec 3< {program('generate_code')}; mount -t tmpfs none /tmp && cd /tmp && /proc/self/fd/3 {mode}"
    recording = spent.record("unshare", "--mount", "--pid", "--fork", "--mount-proc", "sh", "-c", script)
    assert int(recording.result.stdout) < 10
    assert generated(recording).share(function="second") > 0.1


@pytest.mark.parametrize("mode", ["link", "fifo"])
def test_a_perf_map_must_be_a_plain_file(spent, program, mode):
    recording = record_and_tidy(spent, program("generate_code"), mode, timeout=30)
    assert generated(recording).share(function="[unknown]") == 1
    assert "not a plain file" in summary(recording)


@pytest.mark.root
@pytest.mark.parametrize("spoil, complaint", [("chown nobody", "another user"), ("touch -d yesterday", "older")])
def test_a_perf_map_must_be_the_processs_own(spent, program, spoil, complaint):
    script = f"echo 7f0000000000 ffffffff secret > /tmp/perf-$$.map; {spoil} /tmp/perf-$$.map; exec $0 fifo"
    recording = record_and_tidy(spent, "sh", "-c", script, program("generate_code"))
    assert generated(recording).share(function="[unknown]") == 1
    assert complaint in summary(recording)


@pytest.mark.parametrize("flag", ["--perf-basic-prof", "--perf-prof"])
def test_javascript(spent, flag):
    script = PROGRAMS / "hot_script.js"
    recording = record_and_tidy(spent, "node", flag, "--interpreted-frames-native-stack", "--no-turbo-inlining", script)
    assert generated(recording).share(function="hotFunction") > 0.8
    frames = hottest_stack(recording, "hotFunction")
    assert frames[-2:] == ["outerFunction", "hotFunction"] and "[truncated]" not in frames
    assert "--perf" not in summary(recording).partition("hot_script.js")[2]
    if flag == "--perf-prof":
        line = recording.report("--by", "line")[0]
        assert (line["file"], line["line"]) == (str(script), 3)


def test_node_without_its_flag_is_advised(spent):
    assert "--perf-basic-prof" in summary(spent.record("node", PROGRAMS / "hot_script.js"))


@pytest.mark.skipif(not shutil.which("javac"), reason="needs a JDK")
def test_java(spent, tmp_path):
    subprocess.run(["javac", "-d", tmp_path, PROGRAMS / "HotMethod.java"], check=True)
    recording = record_and_tidy(spent, "java", "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions",
                                "-XX:+DumpPerfMapAtExit", "HotMethod")
    hottest = generated(recording)[0]["function"]
    assert "HotMethod.churn" in hottest
    frames = hottest_stack(recording, hottest)
    assert "JavaMain" in frames and "[truncated]" not in frames
    assert "DumpPerfMapAtExit" in summary(spent.record("java", "HotMethod"))


def python_with_trampolines():
    names = [os.environ.get("SPENT_TEST_PYTHON", ""), *(f"python3.{minor}" for minor in range(12, 20))]
    # A version manager puts names on PATH that do not run.
    found = filter(None, map(shutil.which, names))
    return next((path for path in found if subprocess.run([path, "-V"], capture_output=True).returncode == 0), None)


@pytest.mark.skipif(not python_with_trampolines(), reason="needs Python 3.12 or later, on PATH or in SPENT_TEST_PYTHON")
def test_python(spent):
    recording = record_and_tidy(spent, python_with_trampolines(), "-X", "perf", PROGRAMS / "hot_script.py")
    assert recording.report().share("total_s", function="hot_function") > 0.6
    assert recording.report().share("total_s", function="[truncated]") < 0.05
    frames = hottest_stack(recording, "hot_function")
    assert frames.index("outer_function") < frames.index("builtin_sorted") < frames.index("hot_function")


def test_python_without_trampolines_is_advised(spent):
    assert "-X perf" in summary(spent.record("/usr/bin/python3", PROGRAMS / "hot_script.py"))

"""--itt: tasks, frames, names, pauses, locks and generated code, from a program whose answer is known."""

import json

import pytest


@pytest.mark.sources()
def test_tasks_divide_cpu_time(spent, program):
    recording = spent.record(program("itt_client"), options=["--itt"])
    tasks = recording.report("--by", "task")
    for name, seconds in {"inner": 0.3, "outer": 0.1, "helper": 0.1, "never ended": 0.1}.items():
        assert tasks.one(task=name)["self_s"] == pytest.approx(seconds, abs=0.05)
    assert recording.table("threads").where(thread="a name longer than the kernel's")


def test_frames_and_marks_are_exported(spent, program):
    recording = spent.record(program("itt_client"), options=["--itt"])
    profile = json.loads(recording.run("export", "--format", "firefox").stdout)
    names = []
    for thread in profile["threads"]:
        strings = thread.get("stringArray") or profile["shared"]["stringArray"]
        names += [strings[name] for name in thread["markers"]["name"]]
    assert [names.count(name) for name in ("example", "inner", "overlapped", "halfway")] == [2, 2, 2, 1]


@pytest.mark.sources()
@pytest.mark.parametrize("options", [[], ["--paused"]])
def test_the_program_pauses_and_resumes(spent, program, options):
    report = spent.record(program("itt_client"), "pauses", options=["--itt", *options]).report()
    assert not report.where(function="unseen")
    assert report.total() == pytest.approx(0.2, abs=0.04)


def test_calls_are_not_counted_while_paused(spent, program):
    calls = spent.record(program("itt_client"), "pauses", options=["--itt", "--calls"]).table("calls")
    assert calls.one(function="busy")["calls"] == 5
    assert not calls.where(function="unseen")


def test_declared_locks(spent, program):
    lock = spent.record(program("itt_client"), "locks", options=["--itt", "--locks"]).table("locks").one(
        lock="my own lock")
    assert lock["acquired"] == 10
    assert lock["hold_s"] > 0.03


@pytest.mark.sources()
def test_generated_code_is_named(spent, program):
    recording = spent.record(program("itt_client"), "jit", options=["--itt"])
    assert recording.report().share(function="count_down") > 0.7
    assert recording.report("--by", "line").share(file="generated.toy", line=42) > 0.7


def test_nothing_is_offered_without_the_option(spent, program):
    assert spent.record(program("itt_client")).result.stdout == "no collector\n"


def test_onednn(spent, program):
    recording = spent.record(program("onednn_client", "-ldnnl"), options=["--itt"], env={"OMP_NUM_THREADS": "1"})
    assert recording.report("--by", "task").share(task="matmul") > 0.6
    assert any("gemm" in row["function"] and row["self_s"] > 0.05 for row in recording.report())

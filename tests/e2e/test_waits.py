"""Blocked time has its stack, its reason, its object and its waker."""

import time

import pytest
from steering import PIPES, dismiss

EXPECTED = {
    "in_sleep": ("sleep", "nanosleep", ""),
    "on_pipe": ("pipe", "read", "pipe:["),
    "on_socket": ("socket", "read", "tcp 127.0.0.1:"),
    "on_semaphore": ("", "futex", "go_ahead"),
    "on_child": ("child", "wait4", ""),
}


@pytest.mark.sources("bpf", "perf")
@pytest.mark.parametrize("options", [[], ["--waits"]])
def test_each_wait_is_described(spent, program, options):
    recording = spent.record(program("waiter"), options=options)
    waits = recording.table("waits")
    for function, seconds in map(str.split, recording.result.stdout.splitlines()):
        reason, syscall, object_ = EXPECTED[function]
        row = max(waits.where(function=function), key=lambda row: row["blocked_s"])
        assert reason in row["reason"] and syscall in row["syscall"] and object_ in (row["object"] or "")
        # The program's figure includes its wait for a CPU afterwards.
        assert float(seconds) / 2 < row["blocked_s"] <= float(seconds)


@pytest.mark.sources("bpf")
def test_wakers_are_named_and_interrupts_are_not_blamed_on_a_thread(spent, program):
    recording = spent.record(program("waiter"), options=["--waits"])
    for function in ("on_pipe", "on_socket", "on_semaphore"):
        assert "release_each" in recording.run("waits", "--by", "waker", "--focus", function, "--format", "csv").stdout
    assert "release" not in recording.run("waits", "--by", "waker", "--focus", "in_sleep", "--format", "csv").stdout


@pytest.mark.sources("bpf")
def test_a_flood_of_waits_is_counted_exactly(spent, program):
    recording = spent.record(program("ping_pong"), 50000, options=["--waits"])
    threads, waits = recording.table("threads"), recording.table("waits")
    assert waits.total("blocked_s") == pytest.approx(threads.total("blocked_s"), abs=1e-6)
    if "lost" not in recording.result.stderr:
        assert threads.total("switches") >= 100000
        assert waits.where(function="relay").total("count") >= 49000


@pytest.mark.sources("bpf", "perf")
def test_an_openmp_critical_section_is_a_lock(spent, program):
    recording = spent.record(program("omp_critical", "-fopenmp"), options=["--waits"], env={"GOMP_SPINCOUNT": 0})
    assert recording.table("waits").where(reason="lock").total("blocked_s") > 0.05


@pytest.mark.sources("bpf", "perf")
def test_a_thread_that_outlives_the_first_has_its_waits_named(spent, program):
    plugin = program("steered", "-DPLUGIN", "-shared", "-fPIC", output="libplugin.so")
    command = [program("lifetimes"), "first-leaves", plugin]
    recorder = spent.start("-q", "--source", spent.source, "-o", "w.spent", *command, **PIPES)
    assert recorder.stdout.readline() == "done\n"
    time.sleep(0.5)
    dismiss(recorder)
    recording = spent.open("w.spent")
    assert recording.report().where(function="plugin_work")
    assert recording.table("waits").one(function="outlive", reason="pipe")["object"].startswith("pipe:")

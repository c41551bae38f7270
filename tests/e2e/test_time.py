"""CPU time goes to the right threads and functions, and adds up to what the kernel charged."""

import re
import signal
import time

import pytest
from steering import PIPES, WORK, await_recording, dismiss, order

counted = pytest.mark.sources("bpf", "perf")


def numbers(recording):
    return [float(word) for word in recording.result.stdout.split()]


def named_seconds(recording):
    return {name: float(seconds) for name, seconds in map(str.split, recording.result.stdout.splitlines())}


def share_among(report, function, *others, column="total_s"):
    totals = [report.where(function=name).total(column) for name in (function, *others)]
    return totals[0] / sum(totals)


# With 3,000 samples, 3 points is 3.8 standard deviations even if they were independent.
@counted
@pytest.mark.parametrize("rhythm, rate, seconds", [(1000, 1000, 3), (60, 4000, 1), (250, 4000, 1), (4000, 4000, 1)])
def test_sampling_does_not_lock_on_to_a_loop(spent, program, rhythm, rate, seconds):
    recording = spent.record(program("beat"), rhythm, seconds, options=["-F", rate])
    quarter, rest = numbers(recording)
    assert share_among(recording.report(), "quarter", "rest") == pytest.approx(quarter / (quarter + rest), abs=0.03)


@counted
@pytest.mark.parametrize("kind", ["processes", "threads"])
def test_brief_tasks_get_their_time(spent, program, kind):
    recording = spent.record(program("brief"), kind, 1000)
    children, parent = numbers(recording)
    threads = recording.report("--by", "thread")
    assert len(threads) == 1001
    assert 1 - max(row["self_s"] for row in threads) / threads.total() == pytest.approx(children / (children + parent),
                                                                                        abs=0.03)
    assert threads.total() == pytest.approx(children + parent, rel=0.01, abs=0.005)
    if spent.source == "bpf":
        report = recording.report("--thread", "child")
        # About 500 samples, so a standard deviation of 2 points. Each stint overruns by half a check of the clock.
        assert share_among(report, "three_parts", "one_part") == pytest.approx(0.74, abs=0.09)
        assert report.share("total_s", function="task") > 0.6


@counted
@pytest.mark.parametrize("workload", [("ping_pong", 50000), ("brief", "processes", 500), ("sharing", "hop")])
def test_total_is_what_wait4_says(spent, program, workload):
    recording = spent.record(program("charged"), program(workload[0]), *workload[1:])
    charged, own_pid = numbers(recording)[-2:]
    processes = recording.report("--by", "process")
    assert processes.total() - processes.where(pid=own_pid).total() == pytest.approx(charged, rel=0.01, abs=0.002)


@counted
def test_unlike_threads_that_take_turns(spent, program):
    recording = spent.record(program("sharing"), "turns")
    threads = recording.report("--by", "thread")
    for name, seconds in named_seconds(recording).items():
        assert threads.share(thread=name) == pytest.approx(seconds / threads.total(), abs=0.03)
    assert not recording.report("--thread", "short").where(function="long_turns")
    assert recording.report("--thread", "long").share("total_s", function="long_turns") > 0.7


@counted
def test_preemption_is_not_blocking(spent, program):
    threads = spent.record(program("sharing"), "spinners").table("threads")
    spinners = [threads.one(thread=name) for name in ("first", "second")]
    for row in spinners:
        assert row["running_s"] == pytest.approx(0.2, abs=0.01)
        assert row["blocked_s"] < 0.02
    assert sum(row["runnable_s"] for row in spinners) > 0.15
    assert max(row["blocked_s"] for row in threads) > 0.3


@counted
def test_the_same_work_on_one_cpu_and_on_all(spent, program):
    recording = spent.record(program("sharing"), "widen", under=["taskset", "-c", 0])
    assert share_among(recording.report(), "alone", "together") == pytest.approx(0.5, abs=0.03)


@counted
def test_hopping_around_fork_and_exec(spent, program):
    recording = spent.record(program("sharing"), "hop")
    processes = recording.table("processes")
    assert len(processes) == 201
    assert all(row["elapsed_s"] >= 0 and row["self_s"] >= 0 for row in processes)
    report = recording.report()
    assert not report.where(function="[unknown]")
    assert not any("hop" in frames and "hopped" in frames for frames, _ in recording.stacks())
    if spent.source == "bpf":
        assert sum("hopped" in row["command"] for row in processes) == 100
        assert report.one(function="hopped")["total_s"] == pytest.approx(0.3, rel=0.2)


@counted
def test_self_time_is_the_same_without_stacks(spent, program):
    recording = spent.record(program("sharing"), "widen", options=["--no-stacks"])
    report = recording.report("--no-inline")
    assert share_among(report, "alone", "together", column="self_s") == pytest.approx(0.5, abs=0.03)
    assert all(len(frames) == 2 for frames, _ in recording.stacks("--no-inline"))


@pytest.mark.sources()
def test_a_run_too_short_to_sample(spent):
    recording = spent.record("true", options=["-F", 1])
    assert 0 < recording.report().total() < 0.05
    assert "sampl" in recording.result.stderr.split("•", 1)[1]


@counted
def test_a_stopped_recorder_shows_its_loss_and_recovers(spent, program):
    plugin = program("steered", "-DPLUGIN", "-shared", "-fPIC", output="libplugin.so")
    recorder = spent.start("-q", "-F", 20000, "--source", spent.source, "-o", "r.spent", program("steered"), **PIPES)
    await_recording(spent, "r.spent")
    recorder.send_signal(signal.SIGSTOP)
    order(recorder, "a", "a", "a", "a", "a", f"load {plugin}")
    recorder.send_signal(signal.SIGCONT)
    time.sleep(0.3)
    order(recorder, f"load {plugin}")
    dismiss(recorder)
    recording = spent.open("r.spent")
    report = recording.report()
    assert report.total() == pytest.approx(7 * WORK, rel=0.02)
    assert report.one(function="[lost]")["self_s"] > WORK
    assert report.one(function="plugin_work")["self_s"] > 0
    assert "lost" in recording.run("summary").stdout
    assert recording.table("threads")[0]["blocked_s"] > 0.2


@pytest.mark.sources("bpf")
def test_masked_time_goes_to_its_owners(spent, program):
    report = spent.record(program("ping_pong"), 200000, options=["-F", 4000]).report()
    helper = re.compile(r"_raw_spin_unlock_irq|finish_task_switch")
    assert not [row for row in report if helper.search(row["function"]) and row["self_s"]]
    if "timer" in spent.run("summary").stdout:
        assert report.share(function="[interrupts off] in context_switch") > 0.05


@counted
def test_each_process_gets_its_own_page_faults(spent, program):
    recording = spent.record(program("take_turns"), options=["-e", "page-faults:sav=10000"])
    processes = recording.report("--by", "process")
    # A turn whose start the kernel did not report is estimated, and the report then says so.
    tolerance = 0.1 if "scaled" in recording.run("report").stdout else 0.01
    for pid, _, faults, _ in map(str.split, recording.result.stdout.splitlines()):
        assert processes.one(pid=int(pid))["page-faults"] == pytest.approx(int(faults), rel=tolerance)


@counted
def test_repeats_show_the_mean_run(spent, program):
    recording = spent.record(program("sharing"), "spinners", options=["--repeat", 3])
    assert len(recording.result.stdout.splitlines()) == 6
    assert recording.report().total() == pytest.approx(0.4, abs=0.02)


def busy(rows):
    return sorted((row for row in rows if row["self_s"] > 0.05), key=lambda row: row["self_s"])


@pytest.mark.sources()
@pytest.mark.parametrize("habit, seconds", [
    (["thread-execs", 3, 1], [0.1, 0.1, 0.3]),
    (["thread-execs", 1, 2], [0.1, 0.1, 0.2]),
    (["spawns"], [0.1, 0.1]),
])
def test_time_stays_with_its_thread_across_exec(spent, program, habit, seconds):
    threads = spent.record(program("lifetimes"), *habit).report("--by", "thread")
    assert [row["self_s"] for row in busy(threads)] == pytest.approx(seconds, abs=0.03)


@counted
def test_events_before_an_exec_are_counted_once(spent, program):
    recording = spent.record(program("lifetimes"), "first-execs", options=["-e", "page-faults:sav=50"])
    successor, first = (row["page-faults"] for row in busy(recording.report("--by", "thread")))
    assert first > 1500 and 900 < successor < first


@counted
def test_events_are_not_counted_while_paused(spent, program):
    recording = spent.record(program("lifetimes"), "successor", options=["-e", "page-faults", "--paused"])
    assert recording.report("--by", "thread").total("page-faults") == 0


@pytest.mark.sources("bpf", "perf", as_root=True)
def test_a_tracepoint_is_counted(spent, program):
    event = "syscalls:sys_enter_madvise"
    if event not in spent.run("events", event, status=None).stdout:
        pytest.skip("needs tracefs")
    threads = spent.record(program("lifetimes"), "spawns", options=["-e", event]).report("--by", "thread")
    assert [row[event] for row in busy(threads)] == [1, 1]


@counted
def test_a_loss_that_lasts_to_the_end_is_shown(spent, program):
    recorder = spent.start("-q", "-F", 20000, "--source", spent.source, "-o", "r.spent", program("steered"), **PIPES)
    await_recording(spent, "r.spent")
    recorder.send_signal(signal.SIGSTOP)
    order(recorder, "a", "a", "a", "a", "a")
    recorder.stdin.close()
    time.sleep(0.2)
    recorder.send_signal(signal.SIGCONT)
    assert recorder.wait(60) == 0
    recording = spent.open("r.spent")
    assert recording.report().total() == pytest.approx(5 * WORK, abs=0.05)
    assert recording.report().one(function="[lost]")["self_s"] > WORK

"""
What only a guest can show: a stock Debian, the whole system, counters, NMIs and arm64.

Tests of shares use guests whose clock counts instructions, so that the host's load cannot move them.
"""

import pytest

DEBIAN = ("amd64-6.1-icount", "amd64-6.12-icount")
EVERY_KERNEL = (*DEBIAN, "arm64-icount")
ALL = ["--all"]

with_privilege = pytest.mark.sources("bpf", "perf", as_root=True)
launched_and_all = pytest.mark.parametrize("scope", [[], ALL], ids=["launched", "all"])


def assert_three_to_one(recording):
    report = recording.report("--no-inline")
    assert report.share(function="heavy") == pytest.approx(0.75, abs=0.04)
    assert report.share(function="light") == pytest.approx(0.25, abs=0.04)
    stacks = [frames for frames, _ in recording.stacks() if {"heavy", "light"} & set(frames)]
    assert stacks and all(frames[1] == "_start" and "main" in frames for frames in stacks)


def turn_takers(recording, *arguments):
    """For each of take_turns' children: its row, and its CPU seconds, page faults and loop steps by its own account."""
    processes = recording.report("--by", "process", *arguments)
    lines = [line.split() for line in recording.result.stdout.splitlines()]
    assert len(lines) == 4
    return [(processes.one(pid=int(pid)), *map(float, figures)) for pid, *figures in lines]


def record_masked(spent, program, options=()):
    spent.machine.load_module("masked.c")
    return spent.record(program("masked_writer"), 100, options=options)


@pytest.mark.guest_only(*DEBIAN)
@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_a_plain_user_on_stock_debian_gets_true_shares(spent, program, flags):
    recording = spent.as_plain_user().record(program("three_to_one", *flags))
    assert "Source basic" in recording.result.stderr
    assert_three_to_one(recording)


@pytest.mark.guest_only(*EVERY_KERNEL)
@pytest.mark.sources()
def test_known_shares(spent, program):
    assert_three_to_one(spent.record(program("three_to_one")))


@pytest.mark.guest_only("amd64-6.1-icount", "arm64-icount")
@pytest.mark.sources()
def test_a_steady_rhythm_does_not_fool_the_sampler(spent, program, request):
    if spent.source == "perf" and spent.machine.architecture == "aarch64":
        request.applymarker(pytest.mark.xfail(reason="a known fault: see docs/limits.md", strict=False))
    recording = spent.record(program("beat"), 1000, 3, options=["-F", 1000])
    quarter, rest = map(float, recording.result.stdout.split())
    report = recording.report()
    share = report.share("total_s", function="quarter")
    # A plain user's [kernel] time, which emulation inflates, is under neither function. The scheduler's tick keeps step
    # with the loop, so all of it may belong to either.
    unplaced = 1 - share - report.share("total_s", function="rest")
    assert unplaced < 0.1
    assert share - 0.04 < quarter / (quarter + rest) < share + unplaced + 0.04


@pytest.mark.guest_only("arm64-icount")
def test_an_arm64_recording_opens_on_x86_64(spent, program, host):
    recording = spent.record(program("three_to_one"), 20)
    assert (spent.machine.architecture, host.architecture) == ("aarch64", "x86_64")
    for command in (["report"], ["report", "--by", "line"], ["tree"], ["threads"]):
        assert recording.table(*command) == spent.table(*command, recording.path)
    assert any(row["instruction"].startswith("b.") for row in recording.table("annotate", "heavy"))


@pytest.mark.guest_only("amd64-6.12", *EVERY_KERNEL)
@pytest.mark.sources("bpf")
def test_the_whole_system_adds_up(spent, program):
    # The host may stall one of two emulated CPUs as the recording starts or ends. A longer run makes that negligible.
    rest = 3 if spent.machine.icount else 15
    recording = spent.record("sh", "-c", f"{program('take_turns')} 5000000; sleep {rest}", options=ALL)
    processes = recording.table("processes")
    elapsed = max(row["start_s"] + row["elapsed_s"] for row in processes)
    cpus = recording.report("--by", "cpu")
    assert cpus.total() + cpus.total("idle_s") == pytest.approx(spent.machine.cpus * elapsed, rel=0.01)


@pytest.mark.guest_only(*EVERY_KERNEL)
@pytest.mark.sources("bpf")
def test_processes_that_take_turns_get_their_own_time(spent, program):
    for row, seconds, _, _ in turn_takers(spent.record(program("take_turns"), 10_000_000, options=ALL)):
        assert row["self_s"] == pytest.approx(seconds, rel=0.01)


@pytest.mark.guest_only(*EVERY_KERNEL)
@pytest.mark.sources("bpf")
@launched_and_all
def test_processes_that_take_turns_get_their_own_page_faults(spent, program, scope):
    recording = spent.record(program("take_turns"), 1_000_000, options=[*scope, "-e", "page-faults:sav=10000"])
    for row, _, faults, _ in turn_takers(recording):
        assert row["page-faults"] == pytest.approx(faults, rel=0.01)


@pytest.mark.guest_only(*EVERY_KERNEL)
@pytest.mark.sources("perf")
def test_where_the_kernel_reports_no_thread_s_count_samples_divide_the_total(spent, program):
    recording = spent.record(program("take_turns"), 100_000, options=["-e", "page-faults:sav=20"])
    for row, _, faults, _ in turn_takers(recording):
        assert row["page-faults"] == pytest.approx(faults, rel=0.1)


@pytest.mark.guest_only("arm64-icount")
@pytest.mark.sources("bpf")
@launched_and_all
def test_processes_that_take_turns_get_their_own_instructions(spent, program, scope):
    event = "instructions:u"
    recording = spent.record(program("take_turns"), 10_000_000, options=[*scope, "-e", f"{event}:sav=200000000"])
    for row, _, _, steps in turn_takers(recording):
        assert row[event] == pytest.approx(2 * steps, rel=0.01)


@pytest.mark.guest_only("arm64-nmi-icount")
@with_privilege
def test_nmis_see_inside_masked_code(spent, program):
    recording = record_masked(spent, program)
    assert "by NMI" in recording.result.stderr
    report = recording.report("--no-inline")
    assert report.share(function="masked_work") == pytest.approx(0.75, abs=0.03)
    assert report.share(function="open_work") == pytest.approx(0.25, abs=0.03)


@pytest.mark.guest_only(*EVERY_KERNEL)
@with_privilege
def test_without_nmis_masked_time_goes_to_its_owner(spent, program):
    recording = record_masked(spent, program)
    assert "by NMI" not in recording.result.stderr
    report = recording.report("--no-inline")
    assert report.share(function="[interrupts off] in masked_write") == pytest.approx(0.75, abs=0.05)
    assert report.share(function="unlock_mutex") < 0.02

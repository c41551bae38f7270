"""perf.data files, compared with what perf itself makes of them."""

import collections
import re
from pathlib import Path

import pytest

import perf_data

pytestmark = pytest.mark.root  # A plain user may not be allowed to run perf.

RECORD = "perf record -q --no-bpf-event -N -F 999 -o perf.data"
OWN = ("leaf", "recurse", "=a;b<c>&,d")


def perf_record(spent, program, options, *flags):
    redirection = "> perf.data" if "-o -" in options else ""
    spent.shell(f"{RECORD} {options} -- {program('callers', '-g0', *flags)} 30 {redirection}")


def imported(spent, *arguments):
    spent.run("import", "-o", "perf.spent", *arguments)
    return spent.open("perf.spent")


def perf_sums(spent, field, event=""):
    """perf's number of samples, or sum of periods, for each symbol."""
    options = "--stdio --no-children --no-inline --no-group -g none"
    text = spent.shell(f"perf report {options} -F {field},sym -i perf.data").stdout
    part = next(part for part in text.split("# Samples: ")[1:] if event in part.splitlines()[0])
    sums = collections.Counter()
    for count, name in re.findall(r"^ +(\d+) +\[[.k]\] (.*?) *$", part, re.M):
        sums[name] += int(count)
    return sums


def assert_same(rows, column, theirs, names=OWN):
    assert rows.total(column) == sum(theirs.values())
    for name in names:
        assert rows.where(function=name).total(column) == theirs[name]


@pytest.mark.parametrize("options", ["", "-g", "--call-graph dwarf", "--call-graph dwarf -z", "-g -o -", "-g -z -o -",
                                     "-g --switch-events --sample-cpu --buildid-mmap", "--per-thread --no-timestamp"])
def test_samples_match_perf_report(spent, program, options):
    frame_pointers = "-g" in options.split()
    perf_record(spent, program, f"-e cpu-clock {options}", "-fno-omit-frame-pointer" if frame_pointers else "-O2")
    recording = imported(spent, "perf.data")
    rows = recording.report("--no-inline")
    assert_same(rows, "samples", perf_sums(spent, "sample"))
    assert "partial" not in recording.run("summary").stdout
    if "dwarf" in options or frame_pointers:
        assert rows.one(function="main")["total_s"] >= sum(rows.one(function=name)["self_s"] for name in OWN) - 1e-8
    if "dwarf" in options:
        assert ["_start", "main", "heavy", "leaf"] in [[frames[1], *frames[-3:]] for frames, _ in recording.stacks()]


@pytest.mark.parametrize("events", ["cpu-clock,page-faults", "'{cpu-clock,page-faults}:S'", "page-faults"])
def test_events_have_the_periods_that_perf_reports(spent, events):
    spent.shell(f"{RECORD} -e {events} -- python3 -c 'for _ in range(20): bytearray(40_000_000)'")
    rows = imported(spent).report("--no-inline")
    column = next(name for name in rows[0] if name.startswith("page-faults"))
    theirs = perf_sums(spent, "period", "page-faults")
    assert rows.total(column) == sum(theirs.values())
    assert max(row[column] for row in rows) == max(theirs.values())


def test_switches_give_states_and_children_are_followed(spent, program):
    spent.shell(f"{RECORD} -e cpu-clock --switch-events -- sh -c 'sleep .3; {program('callers')} 10; true'")
    recording = imported(spent)
    assert recording.table("threads").one(thread="sleep")["blocked_s"] >= .29
    assert {row["program"] for row in recording.report("--by", "program")} == {"sh", "sleep", "callers"}


def test_a_process_that_was_already_running(spent, program):
    spent.shell(f"{program('callers', '-g0')} 9000 & sleep .2; {RECORD} -e cpu-clock -g -p $! sleep .3; kill $!")
    recording = imported(spent)
    assert_same(recording.report("--no-inline"), "samples", perf_sums(spent, "sample"))
    row = recording.report("--by", "program").one(program="callers")
    assert row["self_s"] == pytest.approx(recording.report().total("samples") / 999)


def test_a_live_pipe(spent, program):
    spent.shell(f"{RECORD} -e cpu-clock -o - -- {program('callers', '-g0')} 20 | $SPENT import -")
    assert spent.table("report", "--no-inline")[0]["function"] == "leaf"


def test_a_perf_map_names_generated_code(spent, program):
    pid = int(spent.shell(f"{RECORD} -e cpu-clock {program('generate_code')} map").stdout)
    try:
        assert_same(imported(spent).report("--no-inline"), "samples", perf_sums(spent, "sample"), names=())
        assert spent.open("perf.spent").report()[0]["function"] == "second"  # In a map, the later entry wins.
    finally:
        Path(f"/tmp/perf-{pid}.map").unlink()


def test_a_rebuilt_program_lends_no_names(spent, program):
    before, after = program("callers", "-g0"), program("callers", "-O1")
    spent.shell(f"cp {before} app && {RECORD} -e cpu-clock ./app 20 && cp {after} app")
    recording = imported(spent)
    assert not recording.report().where(function="leaf")
    assert "replaced" in recording.run("summary").stdout


def test_another_kernel_lends_no_names(spent):
    spent.shell(f"{RECORD} -e cpu-clock -g dd if=/dev/urandom of=/dev/null bs=1M count=30 status=none")
    assert imported(spent).report()[0]["function"] != "[kernel]"
    build_id = bytes.fromhex(spent.shell("perf buildid-list -k").stdout.split()[0])
    data = spent.folder / "perf.data"
    data.write_bytes(data.read_bytes().replace(build_id, build_id[::-1]))
    assert imported(spent).report()[0]["function"] == "[kernel]"


def test_what_cannot_be_read_is_named(spent, program):
    perf_record(spent, program, "-e cpu-clock -o -")
    whole = (spent.folder / "perf.data").read_bytes()
    (spent.folder / "new.data").write_bytes(whole + (40).to_bytes(6, "little") + (64).to_bytes(2, "little") + bytes(56))
    assert "1 of type 40" in " ".join(imported(spent, "new.data").run("summary").stdout.split())
    (spent.folder / "cut.data").write_bytes(whole[:-1001])
    cut = imported(spent, "cut.data")
    assert "partial" in cut.run("summary").stdout and cut.report().total("samples") > 0

    before = (spent.folder / "perf.spent").read_bytes()
    assert "not a recording by `perf record`" in spent.run("import", "-o", "perf.spent", "/bin/sh", status=1).stderr
    assert (spent.folder / "perf.spent").read_bytes() == before
    assert "itself" in spent.run("import", "-o", "perf.data", "perf.data", status=2).stderr
    assert "spent import" in spent.run("report", "perf.data", status=1).stderr


MS = 1_000_000


@pytest.mark.parametrize("attributes", [perf_data.cycles(1000, perf_data.FREQUENCY), perf_data.cycles(3 * MS)],
                         ids=["frequency", "period"])
def test_cycles_tell_the_time_a_thread_ran(spent, attributes):
    """100 ms in one module, a second asleep, then 300 ms in another with twice the cycles; all out of order."""
    first = [perf_data.sample(n * MS, 0x10, MS) for n in range(1, 101)]
    second = [perf_data.sample((1100 + n) * MS, 0x1020, 2 * MS) for n in range(1, 301)]
    records = b"".join([*second[::2], perf_data.ROUND, perf_data.start(), *first, *second[1::2], perf_data.ROUND])
    (spent.folder / "perf.data").write_bytes(perf_data.pipe(attributes, perf_data.compressed(records)))
    rows = imported(spent).report()
    for module, samples, cycles in (("app", 100, 100 * MS), ("library", 300, 600 * MS)):
        row = rows.one(module=module)
        assert (row["samples"], row["self_s"], row["cycles"]) == (samples, pytest.approx(samples / 1000), cycles)


def test_a_sample_after_the_exit_record_counts(spent):
    records = perf_data.start() + perf_data.task(4, MS) + perf_data.sample(2 * MS, 0x10, 1)
    (spent.folder / "perf.data").write_bytes(perf_data.file(perf_data.cycles(MS), records))
    assert imported(spent).report().one(module="app")["samples"] == 1
    (spent.folder / "perf.data").write_bytes(perf_data.file(perf_data.cycles(MS), records, b"riscv64"))
    assert "riscv64" in spent.run("import", status=1).stderr

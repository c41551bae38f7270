"""report, tree, processes, threads, waits, summary and diff, on programs that measure themselves."""

import pytest

STATES = ["running_s", "runnable_s", "blocked_s", "stolen_s", "unknown_s", "paused_s"]
GROUPINGS = ["function", "module", "program", "process", "thread", "line", "cpu", "rank", "host", "task"]


def nanoseconds(rows, column="self_s"):
    return sum(int(row[column].replace(".", "")) for row in rows)


@pytest.fixture
def phases(spent, program):
    return spent.record(program("serial_then_parallel"), 250)


@pytest.mark.sources()
def test_every_view_sums_to_the_same_time(phases):
    for filters in [], ["--time", "0.1:0.4"], ["--focus", "^par", "--no-inline"], ["--weight", "wall"]:
        views = [["report", "--by", by] for by in GROUPINGS] + [["tree"], ["tree", "--inverted"], ["processes"]]
        sums = {nanoseconds(phases.csv(*view, *filters)) for view in views}
        sums.add(sum(weight for _, weight in phases.stacks(*filters)))
        assert len(sums) == 1, filters
    threads = phases.csv("threads")
    assert nanoseconds(threads, "running_s") == nanoseconds(phases.csv("report"))
    assert nanoseconds(threads, "blocked_s") == nanoseconds(phases.csv("waits"), "blocked_s")
    for thread in threads:
        assert sum(nanoseconds([thread], state) for state in STATES) == nanoseconds([thread], "life_s")
    assert nanoseconds(phases.csv("report"), "elapsed_s") == nanoseconds(phases.csv("threads", "--cpus"), "elapsed_s")


@pytest.mark.sources()
def test_serial_work_and_sleep_have_their_elapsed_time(phases, source):
    nap = float(phases.result.stdout.split()[2])
    report = phases.report()
    serial, parallel = report.one(function="serial"), report.one(function="parallel")
    # A busy machine keeps the two threads from running at once, and then each has elapsed time of its own.
    together = phases.table("threads", "--cpus").where(cpus=2).total("elapsed_s")
    assert serial["elapsed_s"] == pytest.approx(serial["self_s"], rel=0.25)
    if source == "basic":  # With no switches, the overlap is only an estimate: anything from all to none may show.
        assert 0.75 * parallel["self_s"] / 2 <= parallel["elapsed_s"] <= 1.25 * parallel["self_s"]
    else:
        assert parallel["elapsed_s"] == pytest.approx(parallel["self_s"] - together, rel=0.25)
    assert report.one(function="[all blocked]")["elapsed_s"] > 0.2
    assert 0.2 < phases.table("threads", "--thread", "pool")[0]["blocked_s"]
    assert nap >= 0.25


@pytest.mark.sources("bpf")
def test_an_idle_pool_is_not_the_main_wait(spent, program):
    recording = spent.record(program("serial_then_parallel"), 250, options=["--waits"])
    waits = recording.table("waits")
    assert waits.one(function="nap", reason="sleep")["blocked_s"] == pytest.approx(0.25, abs=0.1)
    assert waits.where(function="pool", reason="condition").total("blocked_s") > 3 * 0.5
    assert recording.table("waits", "--by", "waker", "--thread", "pool")[0]["waker_function"] == "main"
    summary = " ".join(recording.result.stderr.split())
    assert "were idle" in summary and "Main wait: pool" not in summary


def test_a_sleeper_is_mostly_waiting(spent):
    assert "Mostly waiting" in spent.record("sleep", 1).result.stderr


@pytest.mark.sources("bpf", "perf")
def test_intervals_hold_what_the_program_measured(spent, program):
    recording = spent.record(program("tuned"), 150, 90, 60)
    report = recording.report()
    # Interrupts are the kernel's rows, or are hidden, but the program's own clock includes them.
    slack = report.total() - sum(report.one(function=name)["self_s"] for name in ("decode", "parse", "store"))
    for name, measured in zip(("decode", "parse", "store"), map(float, recording.result.stdout.split())):
        row = report.one(function=name)
        assert row["self_low_s"] <= measured <= row["self_high_s"] + slack


@pytest.mark.parametrize("columns", [40, 80, 200])
def test_the_summary_fits_the_screen(spent, program, columns):
    recording = spent.record(program("tuned"), 100, 30, 20)
    lines = recording.run("summary", env={"COLUMNS": columns, "LANG": "C.UTF-8"}).stdout.splitlines()
    assert any("decode" in line and "%" in line for line in lines)
    assert lines[-1].startswith("Next: spent ")
    if columns >= 80:
        assert len(lines) <= 24 and max(map(len, lines[:-1])) <= columns
        assert any("decode" in line and "tuned.c:" in line for line in lines)


def test_a_build_leads_with_its_programs_and_longest_commands(spent, program):
    tuned = program("tuned")
    spent.execute("cp", tuned, "step")
    recording = spent.record("sh", "-c", "./step 5 5 5; ./step 200 1 1; ./step 6 6 6; true")
    summary = recording.result.stderr
    assert summary.index("Program") < summary.index("Longest") < summary.rindex("./step 200") < summary.index("Self")
    assert recording.report("--by", "program").one(program="step")["runs"] == 3
    processes = recording.table("processes", "--tree")
    assert processes[0]["depth"] == 0 and processes[0]["total_s"] == pytest.approx(processes.total())


def test_the_newest_recording_is_the_default_and_mistakes_are_explained(spent, program):
    assert "no recording in this folder" in spent.run("report", status=1).stderr
    spent.record("true")
    spent.record(program("tuned"), 30, 1, 1)
    assert spent.table("report")[0]["function"] == "decode"
    assert spent.table("report", "--sort", "+self_s")[-1]["function"] == "decode"
    assert len(spent.csv("report", "--limit", 1)) == 1
    assert spent.table("tree", "--from", "decode")[0]["function"] == "decode"
    assert "did you mean 'decode'" in spent.run("tree", "--from", "decod", status=1).stderr
    assert "no process named" in spent.run("report", "--process", "absent", status=1).stderr
    assert "self_s" in spent.run("report", "--sort", "speed", status=2).stderr
    assert "regular expression" in spent.run("report", "--focus", "(", status=2).stderr
    assert "must end after" in spent.run("report", "--time", "2:1", status=2).stderr


def test_diff_finds_a_change_across_a_rebuild(spent, program):
    options = ["--repeat", 6, "-F", 4000]
    before = spent.record(program("tuned"), 10, 20, 20, options=options).path
    after = spent.record(program("tuned", "-static", output="retuned"), 100, 20, 20, options=options).path
    row = spent.table("diff", before, after).one(function="decode")
    assert row["verdict"] == "slower" and row["change_low_s"] < row["change_s"] < row["change_high_s"]
    assert spent.table("diff", "--total", after, before).one(function="decode")["verdict"] == "faster"
    assert spent.run("diff", before, after).stdout.startswith("decode takes ")
    spent.run("diff", "--fail-if-slower", 20, before, after, status=3)
    spent.run("diff", "--fail-if-slower", 20, after, before)
    assert spent.run("diff", before, before).stdout.startswith("Nothing changed beyond noise.")


def test_diff_compares_counts_and_is_cautious_with_one_run(spent, program):
    options = ["-e", "page-faults"]
    before, after = (spent.record("dd", "if=/dev/zero", "of=/dev/null", "count=1", f"bs={size}", options=options).path
                     for size in ("4k", "1500k"))
    assert spent.table("diff", "--by", "count", before, after).one(measure="page-faults")["verdict"] == "more"
    assert "only sampling noise is known" in " ".join(spent.run("diff", before, after).stdout.split())


def test_diff_has_the_mean_run_of_locks_and_calls(spent, program):
    recording = spent.record(program("serial_then_parallel"), 10, options=["--locks", "--calls", "--repeat", 3])
    counts = spent.table("diff", "--by", "count", recording.path, recording.path)
    assert counts.one(measure="calls of parallel")["before"] == 2
    acquired = recording.table("locks").one(lock="mutex")["acquired"]
    assert counts.one(measure="acquisitions of mutex")["after"] == pytest.approx(acquired, abs=1)

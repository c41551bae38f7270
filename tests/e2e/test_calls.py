"""--calls and --timed, on programs whose counts are known, and on real ones beside callgrind."""

import collections
import re
import shutil
import statistics
import subprocess

import pytest

BASIC = {"leaf": 3001, "thrice": 1000, "fibonacci": 1973, "work": 1, "main": 1}
MODES = pytest.mark.parametrize("mode", ["--calls", "--timed"])


def counts(recording, *options):
    return {row["function"]: row["calls"] for row in recording.table("calls", *options)}


@MODES
@pytest.mark.guest("arm64")
@pytest.mark.sources()
def test_counts_are_exact(spent, program, mode):
    recording = spent.record(program("called"), options=[mode])
    assert recording.result.stdout == "493.5\n"
    assert counts(recording).items() >= BASIC.items()
    edges = {(row["caller"], row["callee"]): row["calls"] for row in recording.table("calls", "--by", "edge")}
    assert edges["thrice", "leaf"] == 3000 and edges["main", "leaf"] == 1 and edges["fibonacci", "fibonacci"] == 1972


@MODES
@pytest.mark.parametrize("cc, flags", [("gcc", ["-O0"]), ("gcc", ["-no-pie", "-fno-pie", "-fcf-protection"]),
                                       ("clang", ["-fuse-ld=lld"])])
def test_compilers_and_linkers(spent, program, mode, cc, flags):
    found = counts(spent.record(program("called", *flags, cc=cc), options=[mode]))
    assert {name: found[name] for name in BASIC} == BASIC


def test_one_function_the_path_and_the_tree(spent, program):
    recording = spent.record(program("called"), "shares", 200, options=["--calls"])
    rows = [(row["relation"], row["function"], row["calls"]) for row in recording.table("calls", "-f", "many_calls")]
    assert rows[:3] == [("caller", "main", 200), ("self", "many_calls", 200), ("callee", "tiny", 10_000_000)]
    path = [(row["function"], row["calls"]) for row in recording.table("calls", "--critical-path")]
    assert path[path.index(("main", 1)) + 1] == ("large", 200)
    assert recording.table("tree").one(function="tiny")["calls"] == 10_000_000
    large = recording.table("calls").one(function="large")
    assert large["per_call_s"] == pytest.approx(large["total_s"] / 200, abs=1e-9)


@MODES
@pytest.mark.guest("arm64")
def test_threads_count_apart(spent, program, mode):
    recording = spent.record(program("called"), "threads", 4, 4, 100_000, options=[mode])
    assert [row["calls"] for row in recording.table("calls", "--by", "thread").where(function="leaf")] == [300_000] * 4


@MODES
def test_many_brief_threads(spent, program, mode):
    found = counts(spent.record(program("called"), "threads", 9000, 100, 3, options=[mode]))
    assert (found["work"], found["leaf"]) == (9000, 81_000)


@MODES
@pytest.mark.guest("arm64")
def test_forks_and_execs(spent, program, mode):
    recording = spent.record(program("called"), "family", options=[mode])
    assert sorted(row["calls"] for row in recording.table("calls", "--by", "thread").where(function="thrice")) == [
        13, 200, 1000]


def test_counts_survive_a_kill(spent, program):
    assert counts(spent.record(program("called"), "crash", options=["--calls"], status=137)) == BASIC


def test_repeats_give_the_mean_run(spent, program):
    assert counts(spent.record(program("called"), options=["--calls", "--repeat", 3])) == BASIC


@pytest.mark.parametrize("options", [["--calls=libplugin"], ["--timed", "--calls=called,libplugin.so"],
                                     ["--timed", "--calls=*"]])
@pytest.mark.guest("arm64")
def test_libraries_loaded_later(spent, program, tmp_path, options):
    (tmp_path / "plugins").mkdir()
    shutil.copy(program("called_plugin", "-shared", "-fPIC"), tmp_path / "plugins" / "libplugin.so")
    called = shutil.copy(program("called", "-Wl,--enable-new-dtags,-rpath,$ORIGIN/plugins"), tmp_path)
    found = counts(spent.record(called, "plugin", "libplugin.so", options=options))
    assert (found["plugin_step"], found["plugin_work"]) == (321, 6)
    assert ("main" in found) == (len(options) == 2)


def test_a_pattern_narrows_it(spent, program):
    recording = spent.record(program("called"), options=["--calls", "--calls-matching", "^(leaf|fib)"])
    assert counts(recording) == {"leaf": 3001, "fibonacci": 1973}


@pytest.mark.parametrize("options", [["--calls"], ["--timed"], ["--timed", "--calls=*"]])
@pytest.mark.guest("arm64")
def test_jumps_signals_cancellation_fibers_and_tail_calls(spent, program, options):
    recording = spent.record(program("called"), "escapes", options=options)
    *fixed, last = recording.result.stdout.splitlines()
    assert fixed == ["parity 1", "cleaned up", "backtrace 1"]
    _, handler, _, thrice = last.split()
    expected = {"dive": 500, "ping": 50001, "pong": 50001, "yield": 10, "handler": int(handler), "thrice": int(thrice)}
    table = recording.table("calls")
    assert {name: table.one(function=name)["calls"] for name in expected} == expected
    if "--timed" in options:
        assert table.one(function="dive")["mean_s"] is None
        assert [table.one(function=name)["timed_calls"] for name in ("ping", "yield")] == [50001, 10]


@pytest.mark.guest("arm64")
@pytest.mark.parametrize("options", [["--calls"], ["--timed"], ["--timed", "--calls=*"]])
def test_exceptions(spent, program, options):
    recording = spent.record(program("throwing", "-s"), options=options)
    assert recording.result.stdout == "sum 1960 thrown 819 matched 159 destroyed 6035\n"


@pytest.mark.guest("arm64")
def test_times_lie_between_what_the_caller_and_the_callee_measure(spent, program):
    recording = spent.record(program("called"), "durations", options=["--timed"])
    inner, outer = (sorted(map(float, column)) for column in zip(*map(str.split, recording.result.stdout.splitlines())))
    row = recording.table("calls").one(function="spin")
    assert row["timed_calls"] == 200
    for column, of, slack in [("min_s", min, 0.02), ("max_s", max, 0.02), ("mean_s", statistics.mean, 0.02),
                              ("p99_s", lambda times: times[-3], 0.09)]:
        assert of(inner) * (1 - slack) <= row[column] <= of(outer) * (1 + slack), column


@MODES
@pytest.mark.guest("arm64-icount")
@pytest.mark.sources("bpf", "perf")
def test_stacks_pass_through_the_probes(spent, program, machine, mode):
    rounds = (100_000 if machine.is_guest else 3_000_000) * (1 if mode == "--timed" else 20)
    recording = spent.record(program("called"), "threads", 1, 1, rounds, options=[mode, "-F", 4000])
    report = recording.report()
    assert report.share(function="[probes]") > (0.3 if mode == "--timed" else 0)
    assert report.share("total_s", function="[truncated]") + report.share("total_s", function="[unknown]") < 0.02
    for frames, _ in recording.stacks():
        if frames[-1] == "leaf" and "[truncated]" not in frames:
            assert frames[-3:-1] == ["work", "thrice"]


@pytest.mark.sources("bpf")
def test_counting_keeps_the_shares(spent, program):
    """6,000 samples each put the difference's standard error under 0.9 points, so 5 allows for the 3 and for noise."""
    def shares(*options):
        report = spent.record(program("called"), "shares", 1000, options=["-F", 8000, *options]).report()
        times = [report.one(function=name)["total_s"] for name in ("tiny", "medium", "large")]
        return [time / sum(times) for time in times]

    assert shares("--calls") == pytest.approx(shares(), abs=0.05)


def test_a_stripped_program(spent, program):
    found = counts(spent.record(program("called", "-s"), options=["--calls"]))
    assert sorted(found.values()) == sorted(BASIC.values())
    assert all(name.startswith("called+0x") for name in found)


def test_a_skipped_function_has_a_reason_and_no_count(spent, program):
    recording = spent.record(program("called", "-Os"), options=["--calls"])
    skipped = recording.table("calls", "--skipped")
    assert skipped.one(function="_start")["reason"] == "it is not entered by an ordinary call"
    found = counts(recording)
    for name, calls in BASIC.items():
        assert found.get(name) == (None if skipped.where(function=name) else calls)


@pytest.mark.parametrize("flags, options, words", [
    (["-static"], ["--calls"], "statically linked"),
    ([], ["--calls=libnothing"], "libnothing matched no module"),
    ([], [], "record it with `spent --calls"),
])
def test_no_counts_is_explained(spent, program, flags, options, words):
    recording = spent.record(program("called", *flags), options=options)
    assert recording.result.stdout == "493.5\n"
    assert words in recording.run("calls", status=1).stderr
    assert not options or words in " ".join(recording.result.stderr.split())


def test_bad_requests_are_refused(spent, program):
    assert "regular expression" in spent.run("--calls", "--calls-matching", "(", program("called"), status=None).stderr
    with subprocess.Popen(["sleep", "10"]) as sleeper:
        result = spent.run("--calls", "-p", sleeper.pid, "-d", 0.1, status=None)
        sleeper.kill()
    assert result.status != 0 and "--calls" in result.stderr


def callgrind_counts(path, module):
    """How often each instruction of a module ran. Without symbols, callgrind takes a tail call for a mere jump."""
    runs = collections.Counter()
    inside, previous = False, ""
    for line in path.read_text().splitlines():
        if line.startswith("ob="):
            inside = module in line
        elif inside and line.startswith("0x") and not previous.startswith("calls="):
            address, _, count = line.split()
            runs[int(address, 16)] += int(count)
        previous = line
    return runs


@pytest.mark.parametrize("name", ["interpreter", "compressor", "throwing"])
def test_counts_equal_callgrinds(spent, program, tmp_path, name):
    """Functions are matched by address. The program that throws is stripped, so that clones stay apart."""
    (tmp_path / "text").write_text("".join(f"{number * number}\n" for number in range(5000)))
    module, command = {
        "interpreter": ("mawk", ["mawk", '{ n[length($1)] += gsub(/1+/, "x") } END { print n[7], NR }', "text"]),
        "compressor": ("liblzma", ["xz", "-T1", "-1", "--check=none", "--format=raw", "-kfS.raw", "text"]),
        "throwing": ("throwing", [program("throwing", "-s")]),
    }[name]
    reference = spent.execute("valgrind", "-q", "--tool=callgrind", "--callgrind-out-file=out", "--dump-instr=yes",
                              "--compress-pos=no", "--compress-strings=no", "--skip-plt=no", *command)
    expected = callgrind_counts(tmp_path / "out", module)
    recording = spent.record(*command, options=[f"--calls={module}"])
    assert recording.result.stdout == reference.stdout
    found = {int(row["address"], 16): row["calls"] for row in recording.table("calls")}
    assert len(found) > 20
    assert found == {address: expected[address] for address in found}
    patched, functions = re.search(r"Patched ([\d,]+) of ([\d,]+)", recording.run("calls", "--skipped").stdout).groups()
    assert int(patched.replace(",", "")) >= 0.95 * int(functions.replace(",", ""))


def test_a_runtime_that_walks_its_stack_is_only_counted(spent):
    recording = spent.record("node", "-e", "try { null.x } catch { console.log('caught') }",
                             options=["--timed", "--calls=node,libnode,libc"])
    assert recording.result.stdout == "caught\n"
    assert "garbage collector" in recording.run("calls").stdout


@MODES
def test_a_program_that_scribbles_on_its_counters_cannot_harm_the_recorder(spent, program, mode):
    for seed in range(3):
        recording = spent.record(program("called"), "scribble", seed, options=[mode])
        recording.run("calls")


def test_the_program_outlives_a_killed_recorder(spent, program, tmp_path):
    """Its later programs and libraries find nobody to ask for a plan."""
    script = f"echo ready; read line; {program('called')}"
    with spent.start("--timed", "--calls=*", "--", "sh", "-c", script, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                     text=True) as recorder:
        assert recorder.stdout.readline() == "ready\n"
        recorder.kill()
        assert recorder.communicate("go\n", timeout=60)[0] == "493.5\n"

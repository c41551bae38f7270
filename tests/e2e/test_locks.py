"""--locks and `spent locks`, on programs that know how they used their locks."""

import json
import re
import shutil

import pytest

LOCKS = ["--locks"]


@pytest.fixture
def known(program):
    return program("lock_known", "-pthread")


def words(text):
    return " ".join(text.split())


@pytest.mark.sources("bpf", "perf")
def test_spinning_is_blamed_on_the_holder(spent, program):
    recording = spent.record(program("holder", "-pthread"), options=LOCKS)
    lock = recording.table("locks").one(lock="table_lock")
    sites = recording.table("locks", "--by", "site")
    assert (lock["kind"], lock["instances"]) == ("spinlock", 1)
    assert sites.one(function="slow_update")["acquired"] == 500
    assert sites.one(function="slow_update")["hold_s"] >= 1
    # On a busy machine the reader may be preempted in its brief hold, and is then truly to blame for that wait.
    assert sites.one(function="slow_update")["blamed_s"] >= 0.9 * sites.one(function="quick_read")["wait_s"]
    assert sites.total("blamed_s") == pytest.approx(lock["wait_s"], rel=0.01)
    assert 0 < lock["spin_s"] <= lock["wait_s"]
    assert "slow_update holds that lock" in words(recording.result.stderr)
    assert recording.report("--holding", "table_lock").share("total_s", function="slow_update") > 0.9


@pytest.mark.sources()
def test_mutex_times_match_the_programs_own(spent, known):
    check_contention(spent, known, "m", "mutex")


@pytest.mark.parametrize("mode, lock", [("p", "spinlock"), ("r", "rwlock"), ("w", "rwlock"), ("s", "semaphore")])
def test_other_kinds_match_the_programs_own(spent, known, mode, lock):
    check_contention(spent, known, mode, lock)


def check_contention(spent, known, mode, name):
    recording = spent.record(known, "contend", mode, options=LOCKS)
    own = json.loads(recording.result.stdout)
    lock = recording.table("locks").one(lock=name)
    sites = recording.table("locks", "--by", "site", "--lock", name)
    assert (lock["kind"], lock["acquired"], lock["culprit"]) == (name, 120, "culprit")
    assert {site["function"]: site["acquired"] for site in sites} == {"culprit": 10, "victim": 10, "bystander": 100}
    assert sites.one(function="victim")["wait_s"] == pytest.approx(own["wait"], rel=0.03)
    culprit = sites.one(function="culprit")
    assert culprit["hold_s"] == pytest.approx(own["hold"], rel=0.03)
    assert culprit["blamed_s"] >= 0.97 * lock["wait_s"]
    assert 0.049 <= culprit["hold_mean_s"] <= culprit["hold_max_s"] and 0.049 <= culprit["hold_p99_s"]
    assert lock["hold_blocked_s"] > 0.7 * lock["hold_s"]
    assert name == "spinlock" or lock["spin_s"] < 0.2 * lock["wait_s"]

    halves = [recording.table("locks", "--time", span).one(lock=name) for span in (":0.25", "0.25:")]
    assert sum(half["wait_s"] for half in halves) == pytest.approx(lock["wait_s"], rel=0.01)
    assert recording.table("locks", "--time", "0.001:").one(lock=name)["culprit"] == "culprit"


@pytest.mark.guest("arm64")
def test_counts_are_exact_across_threads_and_forks(spent, known):
    recording = spent.record(known, "count", options=LOCKS)
    assert recording.table("locks").one(lock="mutex")["acquired"] == 430300
    first = min(recording.table("threads"), key=lambda thread: (thread["tid"] != thread["pid"], -thread["running_s"]))
    assert recording.table("locks", "--tid", first["tid"]).one(lock="mutex")["acquired"] == 200000


@pytest.mark.sources()
def test_summary_names_the_call_that_the_holder_sleeps_in(spent, program):
    if spent.execute("stat", "-f", "-c", "%T", ".").stdout.strip() == "tmpfs":
        pytest.skip("fdatasync does not block on tmpfs")
    recording = spent.record(program("lock_log", "-pthread"), options=LOCKS)
    summary = words(recording.result.stderr)
    assert "for the mutex Log::append. Log::append holds that lock while blocked in fdatasync" in summary
    locks = recording.table("locks")
    assert locks[0]["lock"] == "Log::append"
    assert locks.one(kind="condition")["wait_s"] > locks[0]["wait_s"]
    assert locks.one(lock="Pool::idle")["hold_s"] < 0.1 * locks.one(kind="condition")["wait_s"]
    asleep = recording.table("locks", "--holding", "Log::append").where(state="blocked")
    assert asleep[0]["syscall"] == "fdatasync"


@pytest.mark.guest("arm64")
@pytest.mark.parametrize("flags", [["-O0"], ["-O0", "-g0"], ["-O2", "-fno-inline"]], ids=" ".join)
def test_a_site_is_the_users_function_and_not_a_wrapper(spent, program, flags):
    recording = spent.record(program("lock_log", "-pthread", *flags), "several", options=LOCKS)
    sites = recording.table("locks", "--by", "site")
    assert {site["function"].split("(")[0] for site in sites} == {
        "Log::append", "Log::descriptor", "Pool::idle", "Pool::finish"}
    assert sites.where(function="Log::descriptor()").total("acquired") == 21
    locks = recording.table("locks", "--lock", "Log::append")
    assert {lock["lock"]: lock["instances"] for lock in locks} == {"Log::append#2": 1, "Log::append": 3}


@pytest.mark.guest("arm64")
def test_errors_timeouts_and_cancellation_are_unchanged(spent, known):
    recording = spent.record(known, "corners", options=LOCKS)
    locks = recording.table("locks")
    assert (locks.one(lock="mutex")["acquired"], locks.one(lock="mutex")["failed"]) == (1, 5)
    recursive = next(lock for lock in locks if lock["lock"].startswith("recursive"))
    assert recursive["acquired"] == 3
    assert 0.05 <= recursive["hold_s"] <= json.loads(recording.result.stdout)["recursive"] * 1.01
    assert locks.one(lock="semaphore")["failed"] == 1


def test_a_million_locks_are_counted_and_the_hot_one_is_found(spent, known):
    recording = spent.record(known, "many", 1000000, options=LOCKS)
    hot, rest = recording.table("locks")
    assert re.fullmatch(r"touch_bucket#\d+", hot["lock"]) and rest["lock"] == "touch_bucket"
    assert (hot["instances"], rest["instances"], hot["acquired"] + rest["acquired"]) == (1, 999999, 1000020)
    assert recording.table("locks", "--by", "site").one(lock=hot["lock"])["blamed_s"] > 0.9 * hot["wait_s"]
    assert recording.path.stat().st_size < 1 << 20


def test_thousands_of_threads_keep_their_names_and_counts(spent, known):
    locks = spent.record(known, "crowd", options=LOCKS).table("locks")
    assert {lock["lock"].split("#")[0] for lock in locks.where(kind="mutex")} == {"touch_bucket"}
    assert locks.where(kind="mutex").total("acquired") == 2000 * 64
    assert (locks[-1]["lock"], locks[-1]["acquired"], locks[-1]["contended"]) == ("barrier", 2000, 0)


def test_nothing_is_counted_while_paused(spent, known):
    assert spent.record(known, "hammer", options=[*LOCKS, "--paused"]).table("locks") == []


def test_repeats_give_the_mean_run(spent, known):
    lock = spent.record(known, "hammer", options=[*LOCKS, "--repeat", 3]).table("locks").one(lock="mutex")
    assert (lock["instances"], lock["acquired"]) == (1, 1000)


def test_a_deadlock_shows_both_holders(spent, known):
    recording = spent.record(known, "deadlock", options=LOCKS, status=128 + 14)
    locks = recording.table("locks")
    assert {lock["lock"]: lock["culprit"] for lock in locks} == {"mutex": "deadlock", "other": "lock_backwards"}
    assert all(lock["wait_s"] > 0.2 for lock in locks)


def test_the_users_own_preload_still_works(spent, known, program):
    library = program("lock_allocator", "-shared", "-fPIC", output="libarena.so")
    recording = spent.record("env", "true", options=LOCKS, env={"LD_PRELOAD": library})
    assert recording.result.stdout.count("preloaded") >= 2
    assert recording.table("locks").one(lock="early_lock")["acquired"] == 2
    recording = spent.record(known, "count", options=LOCKS, env={"LD_PRELOAD": library})
    assert recording.table("locks").one(lock="mutex")["acquired"] == 430300


def test_address_sanitizer_runs_and_is_traced(spent, program):
    recording = spent.record(program("lock_known", "-pthread", "-fsanitize=address"), "hammer", options=LOCKS,
                             env={"ASAN_OPTIONS": "detect_leaks=0"})
    assert recording.table("locks", "--by", "site").one(lock="mutex", function="hammer")["acquired"] == 1000


def test_a_static_program_says_that_it_was_not_traced(spent, program):
    recording = spent.record(program("lock_log", "-pthread", "-static"), options=LOCKS)
    for text in (recording.result.stderr, recording.run("locks").stdout):
        assert "could not trace lock_log" in words(text) and "No traced lock" not in text


def test_a_small_file_limit_does_not_kill_the_program(spent, known):
    recording = spent.record("sh", "-c", f"ulimit -f 1000; exec {known} hammer", options=LOCKS)
    assert "ulimit -f" in words(recording.result.stderr)


@pytest.mark.root
def test_a_program_that_changes_user_is_traced_from_any_folder(spent, known, tmp_path):
    private = tmp_path / "two words"
    private.mkdir(mode=0o700)
    result = spent.execute(shutil.copy(spent.path, private), "-q", "--locks", "-o", "a.spent", known, "drop")
    assert result.stderr == ""
    assert spent.table("locks", "a.spent").one(lock="mutex")["acquired"] == 1000


@pytest.mark.root
def test_threads_in_another_pid_namespace_are_matched(spent, known):
    if spent.execute("unshare", "-pf", "true", status=None).status:
        pytest.skip("PID namespaces are denied")
    recording = spent.record("unshare", "-pf", known, "contend", "m", options=LOCKS)
    assert recording.table("locks", "--holding", "mutex").share("held_s", holder="culprit", state="blocked") > 0.7


def test_no_descriptor_is_left_in_the_program(spent):
    command = ["sh", "-c", "ls /proc/self/fd; true"]
    assert spent.record(*command, options=LOCKS).result.stdout == spent.execute(*command).stdout


def test_scribbling_cannot_crash_the_recorder(spent, known):
    recording = spent.record(known, "scribble", options=LOCKS)
    for by in ("lock", "site", "holder"):
        recording.run("locks", "--by", by)


def test_the_program_outlives_a_killed_recorder(spent, known):
    result = spent.run("-q", "--locks", known, "orphan", status=None)
    assert (result.stdout, result.stderr) == ("unharmed\n", "")


def test_a_killed_recorder_leaves_totals_and_percentiles(spent, known):
    acquired = int(spent.run("-q", "--locks", "-o", "killed.spent", known, "abandon", status=None).stdout)
    result = spent.run("locks", "--format", "json", "killed.spent")
    lock, = json.loads(result.stdout)
    assert "partial" in result.stderr
    assert lock["acquired"] == acquired
    assert 0 < lock["hold_p99_s"] <= lock["hold_max_s"]


@pytest.mark.sources("bpf")
def test_without_the_agent_futex_waits_are_shown(spent, known):
    recording = spent.record(known, "contend", "m", options=["--waits"])
    lock = recording.table("locks").one(kind="futex")
    assert (lock["hold_s"], lock["acquired"]) == (None, None)
    assert 0.5 * json.loads(recording.result.stdout)["wait"] < lock["wait_s"]
    assert "Record with --locks" in recording.run("locks").stdout


def test_an_unknown_lock_gets_a_suggestion(spent, known):
    recording = spent.record(known, "hammer", options=LOCKS)
    assert "did you mean 'mutex'" in recording.run("locks", "--lock", "mutx", status=1).stderr

"""The program under test does not notice that it is being profiled."""

import os
import pty
import random
import shutil
import signal
import subprocess
import time

import pytest


@pytest.fixture
def bystander(program):
    return program("bystander")


def seconds_under(recording, function):
    return recording.report().where(function=function).total("total_s")


def assert_burned(recording, seconds):
    """The total is counted. How much of it samples place depends on how busy the machine is."""
    assert seconds <= recording.report().total() < seconds + 0.05
    assert seconds_under(recording, "burn") > seconds / 2


@pytest.mark.guest("arm64")
@pytest.mark.sources()
@pytest.mark.parametrize("habit", ["waits", "ignored_signals", "own_profiler", "every_signal_once", "job_control"])
def test_undisturbed(spent, bystander, habit):
    spent.record(bystander, habit, options=["-F", 5000] if not spent.machine.is_guest else [])


@pytest.mark.sources()
def test_long_transfers_are_not_cut_short(spent, bystander, source):
    if source == "basic" and spent.machine.architecture != "x86_64":
        pytest.skip("arm64 forgets a call's first argument before ptrace can see it")
    spent.record(bystander, "long_transfers", options=["-F", 2000])


@pytest.mark.sources("basic")
def test_threads_that_wait_for_a_cpu_are_not_sampled(spent, bystander):
    one_cpu = ["taskset", "-c", min(os.sched_getaffinity(0))]
    report = spent.record(bystander, "crowd", under=one_cpu, options=["-F", 1000]).report()
    assert report.share("total_s", function="burn") > 0.7


@pytest.mark.sources("basic")
def test_a_program_that_only_sleeps_has_a_stack(spent):
    stacks = spent.record("sleep", 0.5).stacks("--weight", "blocked")
    frames, _ = max(stacks, key=lambda stack: stack[1])
    assert any("nanosleep" in frame for frame in frames), stacks


@pytest.mark.sources()
def test_closing_every_descriptor_and_forking_twice(spent, bystander):
    assert_burned(spent.record(bystander, "daemonize"), 0.2)


@pytest.mark.sources()
def test_a_plugin_loads_through_origin(spent, program, bystander, tmp_path):
    shutil.copy(program("bystander", "-shared", "-fPIC"), tmp_path / "plugin.so")
    report = spent.record(shutil.copy(bystander, tmp_path), "plugin").report()
    assert report.share("total_s", function="burn", module="plugin.so") > 0.5


@pytest.mark.sources()
def test_exec_from_a_thread(spent, bystander):
    recording = spent.record(bystander, "exec_from_thread")
    assert_burned(recording, 0.1)


@pytest.mark.sources()
@pytest.mark.parametrize("habit, status", [("ends_by_exit", 42), ("ends_by_abort", 134), ("ends_by_kill", 137)])
def test_a_sudden_end(spent, bystander, habit, status):
    assert_burned(spent.record(bystander, habit, status=status), 0.1)


@pytest.mark.sources()
def test_its_surroundings_are_the_same(spent, program):
    script = "env; ulimit -a; umask; ls /proc/$$/fd; grep -E '^Sig(Blk|Ign)|^NoNewPrivs' /proc/self/status"
    preload = {"LD_PRELOAD": program("bystander", "-shared", "-fPIC")}
    alone = spent.execute("sh", "-c", script, env=preload)
    assert spent.record("sh", "-c", script, env=preload).result.stdout == alone.stdout


@pytest.mark.sources()
def test_a_pipeline_s_bytes_are_the_same(spent):
    data = random.Random(1).randbytes(3_000_000)
    result = spent.record("sh", "-c", "gzip -1 | gunzip; printf oops >&2", stdin=data, options=["-q"]).result
    assert result.stdout_bytes == data
    assert result.stderr_bytes == b"oops"


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        seen += os.read(terminal, 1)
    return seen


@pytest.mark.sources()
def test_a_prompt_and_ctrl_c_on_a_terminal(spent, bystander, source):
    ours, theirs = pty.openpty()
    command = ["setsid", "--ctty", spent.path, "--source", source, "-o", "out.spent", bystander, "prompt"]
    with spent.machine.start(command, spent.folder, spent.plain, stdin=theirs, stdout=theirs, stderr=theirs) as process:
        os.close(theirs)
        assert b"terminal 111" in read_until(ours, b"name?")
        os.write(ours, b"world\n")
        read_until(ours, b"hello world, ready")
        os.write(ours, b"\x03")
        read_until(ours, b"interrupts ")
        assert os.read(ours, 1) == b"1"
        with pytest.raises(OSError):  # The terminal's last user has gone.
            read_until(ours, b"\0")
        assert process.wait() in (130, -signal.SIGINT)
    os.close(ours)
    assert seconds_under(spent.open("out.spent"), "burn") > 0.15


def state_of(pid):
    with open(f"/proc/{pid}/stat") as stat:
        return stat.read().rsplit(")")[-1].split()[0]


@pytest.mark.sources()
def test_suspending_the_job_and_going_on(spent, bystander, source):
    command = ["--source", source, "-o", "out.spent", "sh", "-c", f"echo $$; exec {bystander} endure"]
    with spent.start(*command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0) as process:
        child = int(process.stdout.readline())
        assert process.stdout.readline() == b"ready\n"
        os.killpg(process.pid, signal.SIGTSTP)
        assert os.WIFSTOPPED(os.waitpid(process.pid, os.WUNTRACED)[1])
        deadline = time.monotonic() + 30
        while state_of(child) not in "TtDS" and time.monotonic() < deadline:  # It may be asleep, in fork or wait.
            time.sleep(0.01)
        state = state_of(child)
        os.killpg(process.pid, signal.SIGCONT)
        assert process.communicate()[0] == b"unharmed\n"
    assert state != "R"
    assert process.returncode == 0


@pytest.mark.sources()
def test_killing_spent_leaves_the_program_unharmed(spent, bystander, source):
    for delay in (0, 0.003, 0.011, 0.03):
        with spent.start("--source", source, "-F", 5000, "-o", "out.spent", bystander, "endure", stdin=subprocess.PIPE,
                         stdout=subprocess.PIPE) as process:
            assert process.stdout.readline() == b"ready\n"
            time.sleep(delay)
            process.kill()
            process.wait()
            time.sleep(0.01)
            process.stdin.close()
            assert process.stdout.read() == b"unharmed\n"


@pytest.mark.sources("basic")
def test_attaching_leaves_the_program_as_it_was(spent, bystander):
    pipe = subprocess.PIPE
    with spent.machine.start([bystander, "endure"], spent.folder, spent.plain, stdin=pipe, stdout=pipe) as process:
        assert process.stdout.readline() == b"ready\n"
        recording = spent.record(options=["-p", process.pid, "-d", 0.4, "-F", 2000], status=None)
        with open(f"/proc/{process.pid}/status") as status:
            assert "TracerPid:\t0\n" in status.read()
        assert process.communicate()[0] == b"unharmed\n"
    if "ptrace_scope" in recording.result.stderr:
        pytest.skip("Yama forbids attaching")
    assert seconds_under(recording, "endure") > 0


@pytest.mark.root
@pytest.mark.sources()
def test_a_setuid_program_keeps_its_privileges(spent, bystander, tmp_path, source):
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID or "NoNewPrivs:\t1" in open("/proc/self/status").read():
        pytest.skip("setuid has no effect here")
    copy = shutil.copy(bystander, tmp_path / "privileged")
    os.chown(copy, 54321, 54321)
    os.chmod(copy, 0o4755)
    result = spent.record("sh", "-c", f"{copy} identity; echo $?", env={"WORD": "kept"}).result
    assert result.stdout == "54321 kept\n0\n"
    assert source != "basic" or "privileged was not sampled" in result.stderr


@pytest.mark.sources()
def test_a_debugger_can_trace(spent, program, source):
    result = spent.record(program("bystander", "-DDEBUGGER"), "debug").result
    assert source != "basic" or "ptrace" in result.stderr


@pytest.mark.sources()
def test_leak_sanitizer_works(spent, program, source):
    sanitized = program("bystander", "-fsanitize=address")
    result = spent.record(sanitized, "leak", status=1).result
    assert "detected memory leaks" in result.stderr
    assert source != "basic" or "detect_leaks=0" in result.stderr
    assert seconds_under(spent.record(sanitized, "leak", env={"ASAN_OPTIONS": "detect_leaks=0"}), "burn") > 0.02


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["dynamic", "static"])
def test_basic_takes_over_where_perf_events_are_refused(spent, program, flags):
    user, under = spent.as_plain_user(), [program("deny_perf")]
    recording = user.record(program("stack_shapes", *flags), "callback", under=under)
    assert "basic" in recording.result.stderr
    assert recording.report().share("total_s", function="callback") > 0.6
    for habit in "waits", "ignored_signals":
        user.record(program("bystander", *flags), habit, under=under)

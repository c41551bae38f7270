"""The record command: its file, its errors, its limits, and steering it while it runs."""

import os
import signal
import stat
import subprocess
import time

import pytest
from machine import NOBODY
from steering import PIPES, WORK, await_recording, dismiss, eventually, order


def test_files_are_numbered_private_and_never_overwritten(spent, tmp_path):
    for _ in range(2):
        assert spent.run("-q", "true").stderr == ""
    assert sorted(path.name for path in tmp_path.iterdir()) == ["true.1.spent", "true.2.spent"]
    assert stat.S_IMODE((tmp_path / "true.2.spent").stat().st_mode) == 0o600


def test_a_named_file_is_replaced_but_a_link_is_not_followed(spent, tmp_path):
    (tmp_path / "precious").write_text("keep me")
    (tmp_path / "é x.spent").symlink_to("precious")
    spent.run("-o", "é x.spent", "true")
    assert (tmp_path / "precious").read_text() == "keep me"
    assert spent.open("é x.spent").report().total() > 0


def test_the_summary_needs_no_file(spent, tmp_path):
    assert "CPU" in spent.run("-o", "/dev/null", "true").stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name, content, mode, status, advice", [
    ("./absent", None, 0, 127, "check the name"),
    ("./text", "", 0o644, 126, "chmod"),
    ("here", "#!/bin/sh\n", 0o755, 127, "./here"),
    ("./script", "#!/no/such/shell\n", 0o755, 127, "interpreter"),
])
def test_a_program_that_cannot_run_costs_no_file(spent, tmp_path, name, content, mode, status, advice):
    if content is not None:
        (tmp_path / name).write_text(content)
        (tmp_path / name).chmod(mode)
    (tmp_path / "old.spent").write_text("an earlier recording")
    before = sorted(tmp_path.iterdir())
    for options in ([], ["-o", "old.spent"]):
        assert advice in spent.run(*options, name, status=status).stderr
    assert sorted(tmp_path.iterdir()) == before
    assert (tmp_path / "old.spent").read_text() == "an earlier recording"


@pytest.mark.parametrize("output", ["locked/x.spent", "absent/x.spent", "locked", "fifo"])
def test_an_unwritable_place_is_found_before_anything_runs(spent, tmp_path, output):
    (tmp_path / "locked").mkdir(0o555)
    os.mkfifo(tmp_path / "fifo")
    result = spent.as_plain_user().run("-o", output, "echo", "ran", status=125)
    assert output in result.stderr and "-o" in result.stderr and result.stdout == ""


@pytest.mark.parametrize("options, words", [
    (["-p", 4194303], "no process"),
    (["--cgroup", "/etc"], "not a cgroup"),
    (["-p", 1, "--all"], "choose one"),
    (["--waits", "--no-stacks", "true"], "need stacks"),
    (["record", "-q"], "nothing to record"),
])
def test_a_senseless_request_is_explained(spent, tmp_path, options, words):
    assert words in spent.run(*options, status=125).stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.root
def test_under_sudo_the_invoking_user_owns_the_file(spent):
    spent.run("-q", "-o", "s.spent", "true", env={"SUDO_UID": NOBODY, "SUDO_GID": NOBODY})
    assert spent.as_plain_user().open("s.spent").report().total() > 0


def unpacked(path):
    """Everything in the file, with each zstd frame inflated."""
    data, magic = path.read_bytes(), b"\x28\xb5\x2f\xfd"
    starts = [at for at in range(len(data)) if data.startswith(magic, at)]
    frames = (subprocess.run(["zstd", "-dc"], input=data[at:], capture_output=True).stdout for at in starts)
    return data + b"".join(frames)


@pytest.mark.sources()
def test_secrets_stay_out_of_the_recording(spent, program):
    script = f'echo "$SECRET" | cat - a.txt | {program("steered")}; /bin/sleep 0.1 0.0123456789'
    (spent.folder / "a.txt").write_text("on-the-stack-hunter2\na\n")
    plain = unpacked(spent.record("sh", "-c", script, env={"SECRET": "in-the-environment-hunter2"}).path)
    assert b"0.0123456789" in plain and b"work_a" in plain and b"hunter2" not in plain
    assert b"0.0123456789" not in unpacked(spent.record("sh", "-c", script, options=["--no-args"]).path)


@pytest.mark.sources()
def test_pause_resume_mark_and_stop(spent, program):
    recorder = spent.start("-q", "--paused", "--source", spent.source, "-o", "c.spent", program("steered"), **PIPES)
    await_recording(spent, "c.spent")
    assert "paused" in spent.run("control", "status").stdout
    order(recorder, "a")
    spent.run("control", "resume", "c.spent")
    order(recorder, "b")
    spent.run("control", "mark", "--name", "halfway", "c.spent")
    spent.run("control", "pause", "c.spent")
    order(recorder, "a")
    spent.run("control", "resume", "c.spent")
    order(recorder, "c")
    spent.run("control", "stop", "c.spent")
    report = spent.open("c.spent").report()
    order(recorder, "a")
    dismiss(recorder)
    assert not report.where(function="work_a")
    assert report.total() == pytest.approx(2 * WORK, abs=0.03)
    assert b"halfway" in unpacked(spent.folder / "c.spent")
    assert "not being recorded" in spent.run("control", "pause", "c.spent", status=1).stderr


@pytest.mark.root
def test_only_its_owner_can_steer_a_run(spent, program):
    recorder = spent.start("-q", "-o", "c.spent", program("steered"), **PIPES)
    await_recording(spent, "c.spent")
    spent.as_plain_user().run("control", "pause", "c.spent", status=1)
    assert "recording" in spent.run("control", "status", "c.spent").stdout
    dismiss(recorder)


@pytest.mark.sources()
def test_a_duration_ends_the_recording_and_not_the_program(spent):
    recording = spent.record("sh", "-c", "sleep 1; echo on; exit 7", options=["--delay", 0.1, "-d", 0.2], status=7)
    assert recording.result.stdout == "on\n"
    assert 0.29 < max(row["elapsed_s"] for row in recording.table("processes")) < 0.9


@pytest.mark.sources()
def test_a_killed_recorder_leaves_all_but_the_last_second(spent, program):
    recorder = spent.start("-q", "--source", spent.source, "-o", "k.spent", program("steered"), **PIPES)
    order(recorder, "a", "b")
    time.sleep(1)
    eventually(lambda: spent.open("k.spent").report().where(function="work_b"), 5)
    recorder.kill()
    order(recorder, "c")
    dismiss(recorder, -signal.SIGKILL)
    recording = spent.open("k.spent")
    assert "partial" in recording.run("summary").stdout.lower()
    assert recording.report().total() == pytest.approx(2 * WORK, abs=0.05)


def test_a_full_disk_spares_the_program_and_what_was_written(spent, program):
    script = f"ulimit -f 8; exec $SPENT -F 10000 -o f.spent {program('beat')} 1000 1.5"
    result = spent.shell(script, status=125)
    assert "f.spent" in result.stderr and "too large" in result.stderr
    assert len(result.stdout.split()) == 2
    spent.open("f.spent").report()


@pytest.mark.sources()
def test_two_recordings_with_little_locked_memory(spent, program):
    record = f"$SPENT -q --source {spent.source} -F 250"
    beat = f"{program('beat')} 1000 0.4"
    spent.shell(f"ulimit -l 64; {record} -o a.spent {beat} & {record} -o b.spent {beat}; wait $!", status=None)
    reports = [spent.open(path.name).report() for path in spent.folder.glob("*.spent")]
    assert reports and all(report.where(function="rest") for report in reports)


@pytest.mark.sources()
def test_many_threads_with_few_descriptors(spent, program):
    spent.shell(f"ulimit -n 256; $SPENT -q --source {spent.source} -o m.spent {program('steered')}",
                stdin=b"idle 2000\na\n")
    recording = spent.open("m.spent")
    assert recording.report().where(function="work_a")
    assert len(recording.table("threads")) == 2001 or "lost" in recording.run("summary").stdout


@pytest.mark.sources("bpf", "perf")
def test_a_rate_above_the_kernels_cap_is_clamped(spent):
    assert "perf_event_max_sample_rate" in spent.record("true", options=["-F", 10000000]).result.stderr


@pytest.mark.root
@pytest.mark.parametrize("name", ["bpf", "perf", "basic"])
def test_spent_inside_a_pid_namespace(spent, program, name):
    spent.execute("unshare", "--pid", "--fork", "--mount-proc", spent.path, "-q", "--source", name, "-o", "n.spent",
                  program("steered"), stdin=b"thread\nfork\n")
    recording = spent.open("n.spent")
    assert all(row["pid"] < 20 for row in recording.table("processes"))
    assert recording.report().total() == pytest.approx(2 * WORK, abs=0.03)
    assert all(recording.report().where(function=name) for name in ("thread_work", "child_work"))


COUNT_SIGNALS = """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
print("done", flush=True)
signal.sigwait([signal.SIGTERM])
print("done", flush=True)
os._exit(3 if signal.sigtimedwait([signal.SIGTERM], 0.5) else 0)
"""


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_once_whether_sent_to_spent_or_to_its_group(spent, send):
    recorder = spent.start("-q", "/usr/bin/python3", "-c", COUNT_SIGNALS, start_new_session=True, **PIPES)
    order(recorder, "")
    send(recorder.pid, signal.SIGTERM)
    assert recorder.stdout.readline() == "done\n"
    assert recorder.wait(60) == 0


def test_a_link_to_a_descriptor_is_not_replaced(spent, tmp_path):
    (tmp_path / "stdout").symlink_to("/proc/self/fd/1")
    assert "not a plain file" in spent.shell("$SPENT -o stdout true > file", status=125).stderr
    assert (tmp_path / "stdout").is_symlink()


def test_a_program_that_cleans_its_folder_still_leaves_a_recording(spent):
    assert "CPU" in spent.run("sh", "-c", "rm *.spent").stderr
    assert spent.open("sh.1.spent").report().total() > 0


@pytest.mark.parametrize("closed", [0, 1, 2])
def test_a_closed_stream_stays_closed(spent, closed):
    spent.shell(f"$SPENT -o c.spent test ! -e /proc/self/fd/{closed} {closed}>&-")
    assert spent.open("c.spent").report().total() > 0


@pytest.mark.sources()
def test_many_libraries_with_few_descriptors(spent, program):
    plugin = program("steered", "-DPLUGIN", "-shared", "-fPIC", output="libplugin.so").read_bytes()
    for number in range(1500):
        (spent.folder / f"{number:04}.so").write_bytes(plugin)
    spent.shell(f"ulimit -n 256; $SPENT -q --source {spent.source} -o m.spent {program('lifetimes')} loads ./*.so")
    assert spent.open("m.spent").report().one(function="plugin_work")["total_s"] > WORK / 2


def test_no_run_follows_one_that_a_signal_ended_after_its_duration(spent):
    script = "echo ran; sleep 0.5; kill $$"
    assert spent.record("sh", "-c", script, options=["--repeat", 3, "-d", 0.05], status=143).result.stdout == "ran\n"


def test_earlier_runs_are_kept_when_the_program_goes_missing(spent, program, tmp_path):
    (tmp_path / "once").write_text(f"#!/bin/sh\nrm once; exec {program('lifetimes')} successor\n")
    (tmp_path / "once").chmod(0o755)
    recording = spent.record("./once", options=["--repeat", 3], status=127)
    assert recording.report().one(function="successor_work")["total_s"] == pytest.approx(0.1, abs=0.03)


def test_brief_runs_survive_a_killed_recorder(spent):
    script = "echo >> runs; [ $(wc -l < runs) -lt 4 ] || kill -KILL $PPID"
    recording = spent.record("sh", "-c", script, options=["--repeat", 9], status=137)
    assert "of 3 runs" in recording.run("report").stdout


@pytest.mark.root
def test_another_namespace_s_proc_is_refused(spent):
    assert "--mount-proc" in spent.execute("unshare", "--pid", "--fork", spent.path, "true", status=125).stderr


@pytest.mark.root
def test_spent_inside_a_time_namespace(spent, program):
    under = ["unshare", "--time", "--monotonic", 1000, "--fork"]
    if spent.execute(*under, "true", status=None).status:
        pytest.skip("needs time namespaces")
    recording = spent.record(program("lifetimes"), "successor", under=under)
    assert recording.report().total() == pytest.approx(0.1, abs=0.03)


def test_a_file_cut_at_its_start_claims_nothing(spent):
    recording = spent.record("true")
    recording.path.write_bytes(recording.path.read_bytes()[:100])
    summary = recording.run("summary").stdout
    assert "partial" in summary and "Hz" not in summary

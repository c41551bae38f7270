"""Processes that were running before spent was."""

import os
import re
import signal
import socket
import subprocess
import time
import urllib.request

import pytest
from steering import PIPES, WORK, await_recording, dismiss, eventually, order


def attach(spent, *pids, options=()):
    chosen = [word for pid in pids for word in ("-p", pid)]
    recorder = spent.start("-q", "--source", spent.source, "-o", "a.spent", *chosen, *options)
    await_recording(spent, "a.spent")
    return recorder


def start_steered(spent, program):
    process = spent.machine.start([program("steered")], spent.folder, spent.plain, **PIPES)
    order(process, "a")
    return process


@pytest.mark.sources()
def test_old_and_new_tasks_are_followed_from_the_moment_of_attaching(spent, program):
    first, second, bystander = (start_steered(spent, program) for _ in range(3))
    recorder = attach(spent, first.pid, second.pid)
    order(first, "b", "thread")
    order(second, "fork")
    order(bystander, "c")
    recorder.send_signal(signal.SIGINT)
    assert recorder.wait(60) == 0
    for process in (first, second, bystander):
        order(process, "idle 1")
        dismiss(process)
    recording = spent.open("a.spent")
    report = recording.report()
    assert report.total() == pytest.approx(3 * WORK, abs=0.03)
    assert {"work_b", "thread_work", "child_work"} <= {row["function"] for row in report}
    assert not report.where(function="work_a") and not report.where(function="work_c")
    assert not any("/" in row["command"] for row in recording.table("processes"))


@pytest.mark.sources()
def test_two_thousand_threads_until_the_process_ends(spent, program):
    process = start_steered(spent, program)
    order(process, "idle 2000")
    recorder = attach(spent, process.pid)
    order(process, *"bbbbb")  # basic takes a quarter of a second to look at this many sleeping threads.
    dismiss(process)
    assert recorder.wait(60) == 0
    recording = spent.open("a.spent")
    threads = recording.table("threads")
    assert len(threads) == 2001
    assert sum(row["blocked_s"] > WORK / 2 for row in threads) >= 2000
    assert recording.report().where(function="work_b")


def test_a_zombie_is_refused(spent):
    with subprocess.Popen(["true"]) as process:
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        assert "already ended" in spent.run("-p", process.pid, status=125).stderr


@pytest.mark.sources()
def test_a_stopped_process_stays_stopped(spent, program):
    process = start_steered(spent, program)
    process.send_signal(signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED)
    threads = spent.record(options=["-p", process.pid, "-d", 0.1]).table("threads")
    eventually(lambda: "State:\tT" in spent.execute("cat", f"/proc/{process.pid}/status").stdout)
    process.send_signal(signal.SIGCONT)
    dismiss(process)
    assert threads[0]["blocked_s"] > 0.09


@pytest.mark.sources("bpf", "perf")
def test_an_end_that_is_lost_still_ends_the_recording(spent, program):
    process = spent.machine.start(["sh", "-c", f"read go; exec {program('ping_pong')} 100000"], spent.folder,
                                  spent.plain, **PIPES)
    recorder = attach(spent, process.pid)
    recorder.send_signal(signal.SIGSTOP)
    dismiss(process)
    recorder.send_signal(signal.SIGCONT)
    try:
        assert recorder.wait(30) == 0
    finally:
        recorder.kill()
    assert "lost" in spent.open("a.spent").run("summary").stdout


@pytest.mark.sources("bpf", "perf")
def test_each_run_finds_the_children_of_its_moment_and_the_last_ends_with_the_process(spent, program):
    process = spent.machine.start(["sh", "-c", f"read go; {program('steered')}; true"], spent.folder, spent.plain,
                                  **PIPES)
    recorder = attach(spent, process.pid, options=["-d", 0.5, "--repeat", 1000])
    order(process, "go\nidle 1")
    time.sleep(1)
    order(process, "b", "b")
    dismiss(process)
    assert recorder.wait(60) == 0
    recording = spent.open("a.spent")
    assert recording.report().where(function="work_b")
    assert int(re.search(r"mean of (\S+) runs", recording.run("report").stdout)[1].replace(",", "")) < 200


NGINX = """daemon off; worker_processes 2; pid nginx.pid; error_log stderr; events {{}}
http {{ access_log off; client_body_temp_path t; proxy_temp_path t; fastcgi_temp_path t; uwsgi_temp_path t;
        scgi_temp_path t; gzip on; gzip_comp_level 9; gzip_types *; server {{ listen 127.0.0.1:{port}; root .; }} }}
"""


@pytest.mark.sources()
def test_a_server_under_load_notices_nothing(spent, nginx):
    if spent.source == "basic" and not spent.machine.is_root:
        pytest.skip("Yama may allow only root to trace a process that is not its descendant")
    spent.plain &= spent.source != "basic"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (spent.folder / "nginx.conf").write_text(NGINX.format(port=port))
    (spent.folder / "page").write_text(" ".join(str(number * number % 9973) for number in range(30000)))
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def fetch():
        request = urllib.request.Request(f"http://127.0.0.1:{port}/page", headers={"Accept-Encoding": "gzip"})
        with opener.open(request, timeout=30) as response:
            return response.read()

    def is_up():
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    command = [nginx, "-p", spent.folder, "-c", "nginx.conf", "-e", "stderr"]
    server = spent.machine.start(command, spent.folder, spent.plain, stderr=subprocess.DEVNULL)
    try:
        eventually(is_up)
        expected = fetch()
        recorder = attach(spent, server.pid)
        assert all(fetch() == expected for _ in range(100))
        spent.run("control", "stop", "a.spent")
        assert recorder.wait(60) == 0 and fetch() == expected
    finally:
        server.terminate()
        server.wait(30)
    stacks = [frames for frames, _ in spent.open("a.spent").stacks() if "deflate" in frames]
    assert stacks and all("ngx_process_events_and_timers" in frames and "main" in frames for frames in stacks)


@pytest.mark.guest_only("amd64-6.12-icount")
@pytest.mark.parametrize("name", ["bpf", "perf"])
def test_a_cgroup_with_members_that_come_and_go(spent, program, name):
    steered = program("steered")
    spent.shell(f"""
        mkdir -p /groups && (mount -t cgroup2 none /groups; mkdir -p /groups/{name}/inner)
        member() {{ sh -c "echo \\$\\$ > /groups/{name}/$1/cgroup.procs; exec {steered}"; }}
        mkfifo orders
        member . < orders &
        exec 3> orders
        echo a >&3; sleep 1
        $SPENT -q --source {name} --cgroup /groups/{name} -o g.spent 3>&- & recorder=$!
        until $SPENT control status g.spent 2> /dev/null; do kill -0 $recorder || exit 1; sleep 0.2; done
        echo b >&3
        echo fork | member inner
        echo c | {steered}
        exec 3>&-
        $SPENT control stop g.spent; wait $recorder
    """)
    functions = {row["function"] for row in spent.open("g.spent").report()}
    assert {"work_b", "child_work"} <= functions and not {"work_a", "work_c"} & functions

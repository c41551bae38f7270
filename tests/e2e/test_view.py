"""spent view's server: who may read it, and what it serves. The page's own tests are in ui/tests."""

import contextlib
import http.client
import json
import os
import signal
import socket
import subprocess
import time
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest

DESKTOP = {"DISPLAY": ":0"}
ELSEWHERE = ["env", "-u", "SSH_CONNECTION", "-u", "SUDO_UID"]


class View:
    def __init__(self, process):
        self.process = process
        self.url = urlsplit(process.stdout.readline().strip())
        self.secret = parse_qs(self.url.query)["secret"][0]

    def get(self, path, method="GET", **headers):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.url.port)) as connection:
            connection.request(method, path, headers=headers)
            response = connection.getresponse()
            response.text = response.read().decode(errors="replace")
            return response

    def api(self, endpoint, **arguments):
        return self.get(f"/api/{endpoint}?{urlencode({'secret': self.secret, **arguments})}")

    def json(self, endpoint, **arguments):
        response = self.api(endpoint, **arguments)
        assert response.status == 200, response.text
        return json.loads(response.text)


@contextlib.contextmanager
def viewing(spent, *arguments, env=None, under=()):
    command = [*under, spent.path, "view", *arguments]
    with spent.machine.start(command, spent.folder, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                             text=True) as process:
        try:
            yield View(process)
        finally:
            process.kill()


@pytest.fixture
def recording(spent):
    return spent.record("true")


@pytest.fixture
def view(spent, recording):
    with viewing(spent, "--no-open", recording.path) as running:
        yield running


def test_data_needs_the_secret(view):
    assert view.url.hostname == "127.0.0.1" and len(view.secret) == 32
    assert view.json("overview")["program"] == "true"
    flipped = view.secret[:-1] + ("0" if view.secret[-1] != "0" else "1")
    for path in ["/", "/api/overview", "/api/none", "/launch"]:
        for query in ["", "?secret=", f"?secret={view.secret[:-1]}", f"?secret={flipped}", "?ticket="]:
            response = view.get(path + query)
            assert response.status == 403 and view.secret not in response.text + str(response.headers)


def test_each_start_draws_a_new_secret(spent, recording, view):
    with viewing(spent, "--no-open") as newest:
        assert newest.secret != view.secret
        assert newest.json("overview")["file"] == recording.path.name


@pytest.mark.parametrize("name, status", [
    ("localhost:9", 200), ("127.0.0.1", 200), ("[::1]:80", 200),
    ("example.test", 403), ("localhost.example.test", 403), ("127.0.0.1:80@example.test", 403), ("", 403),
])
def test_only_loopback_names_are_answered(view, name, status):
    assert view.get(f"/api/overview?secret={view.secret}", Host=name).status == status


def test_the_page_may_load_nothing_from_elsewhere(view):
    page = view.get(f"/?secret={view.secret}")
    policy = page.headers["Content-Security-Policy"]
    assert page.status == 200 and page.headers["Referrer-Policy"] == "no-referrer"
    assert "default-src 'none'" in policy and "script-src 'self';" in policy and "unsafe" not in policy


def test_bad_requests_get_an_error_and_harm_nothing(view):
    assert view.get(f"/../../etc/passwd?secret={view.secret}").status == 404
    assert view.get(f"/api/overview?secret={view.secret}", method="POST").status == 405
    for endpoint, arguments in [("source", {"location": "/etc/passwd"}), ("source", {"location": 10**9}),
                                ("function", {"function": -1}), ("report", {"time": "2:1"}),
                                ("report", {"threads": "1-4000000000"}), ("report", {"by": "colour"}),
                                ("timeline", {"from": 5, "to": 5}), ("diff", {})]:
        assert view.api(endpoint, **arguments).status == 400
    assert view.json("summary")["elapsed"] > 0


def test_a_recording_cannot_name_its_way_to_a_local_file(spent, program, tmp_path):
    private = tmp_path / "private" / "notes.c"
    source = tmp_path / "pointer.c"
    source.write_text(f'#line 1 "{private}"\nint main(void) {{ for (volatile int i = 0; i < 50000000; i++) {{}} }}\n')
    recording = spent.record(program(source))
    private.parent.mkdir()
    private.write_text("password\n")
    (tmp_path / "viewer").mkdir()

    def source_shown(*options):
        with viewing(spent, "--no-open", *options, recording.path, under=["env", "-C", tmp_path / "viewer"]) as view:
            return view.json("source", location=view.json("code")["positions"][0]["location"])

    refused = source_shown()
    assert refused["lines"] == [] and "--source-dir" in refused["caveat"]
    assert source_shown("--source-dir", private.parent)["lines"] == ["password"]


@pytest.fixture
def launched(spent, recording, tmp_path):
    """A view that opened a stand-in for the browser, and the address that the stand-in was given."""
    opened = tmp_path / "opened"
    opener = tmp_path / "xdg-open"
    opener.write_text(f'#!/bin/sh\necho "$1" > {opened}.part && mv {opened}.part {opened}\n')
    opener.chmod(0o755)
    env = {**DESKTOP, "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    with viewing(spent, recording.path, env=env, under=ELSEWHERE) as view:
        deadline = time.monotonic() + 20
        while not opened.exists() and time.monotonic() < deadline:
            time.sleep(0.01)
        address = urlsplit(opened.read_text().strip())
        yield view, f"{address.path}?{address.query}"


def test_the_secret_is_not_on_the_browsers_command_line(launched):
    view, path = launched
    assert view.secret not in path
    assert view.get(path).headers["Location"] == view.url.geturl()


@pytest.mark.root
def test_another_user_cannot_follow_the_browsers_address(spent, launched):
    view, path = launched
    script = (f"import http.client; c = http.client.HTTPConnection('127.0.0.1', {view.url.port}); "
              f"c.request('GET', '{path}'); print(c.getresponse().status)")
    assert spent.as_plain_user().execute("/usr/bin/python3", "-c", script).stdout == "403\n"


def test_over_ssh_it_prints_the_tunnel_and_ends_cleanly(spent, recording):
    with viewing(spent, recording.path, env={**DESKTOP, "SSH_CONNECTION": "192.0.2.1 5000 192.0.2.2 22"}) as view:
        view.json("overview")
        view.process.send_signal(signal.SIGINT)
        assert view.process.wait() == 0
        assert f"ssh -N -L {view.url.port}:127.0.0.1:{view.url.port} " in view.process.stderr.read()


def test_a_thread_picked_from_one_repeat_keeps_its_whole_time(spent):
    recording = spent.record("true", options=["--repeat", 3])
    with viewing(spent, "--no-open", recording.path) as view:
        threads = view.json("overview")["threads"]
        assert view.json("summary", threads=len(threads) - 1)["cpu"] == threads[-1]["running"] > 0


@pytest.mark.sources("bpf")
def test_a_wait_names_its_waker(spent, program):
    recording = spent.record(program("viewed"), options=["--waits"])
    with viewing(spent, "--no-open", recording.path) as view:
        threads = view.json("overview")["threads"]
        writer, reader = ([thread["name"] for thread in threads].index(name) for name in ["writer", "reader"])
        life = {end: threads[reader][end] for end in ["from", "to"]}
        moment = view.json("moment", thread=reader, **life)
    assert (moment["state"], moment["wait"]["reason"], moment["wait"]["waker"]) == ("blocked", "lock", writer)
    assert "quick_read" in [frame["function"]["name"] for frame in moment["stack"]["frames"]]
    assert "slow_update" in [frame["function"]["name"] for frame in moment["wait"]["wakerStack"]["frames"]]


def test_a_wait_is_put_down_to_the_thread_that_held_the_lock_longest(spent, program):
    """Both readers queue behind the writer, so the later one is handed the lock by the other reader."""
    recording = spent.record(program("viewed"), 0, "two readers", options=["--locks"])
    with viewing(spent, "--no-open", recording.path) as view:
        waits = view.json("lock_waits", lock="table_lock")["rows"]
    assert [row["cells"]["holder_function"] for row in waits[:2]] == ["slow_update"] * 2


def test_errors_name_the_next_step(spent, recording):
    assert "two recordings" in spent.run("view", "--diff", recording.path, status=2).stderr
    assert "missing.spent" in spent.run("view", "missing.spent", status=1).stderr
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "--port" in spent.run("view", "--port", taken.getsockname()[1], recording.path, status=1).stderr

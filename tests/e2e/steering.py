"""Talks to tests/programs/steered.c, and waits for a recorder to be ready."""

import subprocess
import time

PIPES = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
WORK = 0.2  # The CPU seconds of each order.


def order(process, *lines):
    for line in lines:
        process.stdin.write(f"{line}\n")
        process.stdin.flush()
        assert process.stdout.readline() == "done\n"


def dismiss(process, status=0):
    process.stdin.close()
    assert process.wait(60) == status


def eventually(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.02)


def await_recording(spent, name):
    eventually(lambda: spent.run("control", "status", name, status=None).status == 0)

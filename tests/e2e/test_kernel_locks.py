"""--kernel-locks, only ever in guests: a fault in a probe on a lock function could hang the machine."""

import pytest

KERNEL_LOCKS = ["--kernel-locks"]
LOCKS = {"p": "plain_lock", "i": "irq_lock", "s": "irqsave_lock", "b": "bh_lock", "t": "try_lock",
         "q": "softirq_lock", "m": "sleepy_mutex", "r": "sleepy_rwsem"}


def contend(letter):
    write = "taskset {} sh -c 'echo {} >/proc/contended'"
    return f"{write.format(1, letter.upper())} & {write.format(2, letter)}; wait"


def errors_of_one_run(spent, letters):
    """For each letter, how far the hold or the wait is from the module's own figure."""
    script = "; ".join(["cat /proc/contended >/dev/null", *map(contend, letters), "cat /proc/contended"])
    recording = spent.record("sh", "-c", script, options=KERNEL_LOCKS, timeout=300)
    own = {letter: (int(wait) / 1e9, int(hold) / 1e9)
           for letter, wait, hold in map(str.split, recording.result.stdout.splitlines())}
    sites = recording.table("locks", "--by", "site")
    errors = {}
    for letter in letters:
        holder, waiter = (sites.one(lock=LOCKS[letter], function=name) for name in ("long_holder", "brief_waiter"))
        assert (holder["acquired"], waiter["acquired"]) == (20, 20), letter
        assert holder["blamed_s"] >= 0.9 * waiter["wait_s"], letter
        assert letter != "t" or waiter["failed"] >= waiter["contended"]
        assert letter != "m" or holder["hold_blocked_s"] > 0.05
        errors[letter] = max(abs(holder["hold_s"] / own[letter.upper()][1] - 1),
                             abs(waiter["wait_s"] / own[letter][0] - 1))
    print(errors)
    return errors


@pytest.mark.guest_only("amd64-6.1", "amd64-6.12")
def test_times_match_the_modules_own(spent, machine):
    machine.load_module("contended.c")
    letters = list(LOCKS)
    # A busy host may stop a virtual CPU between the module's reading of the clock and the probe's.
    for _ in range(4):
        if letters:
            letters = [letter for letter, error in errors_of_one_run(spent, letters).items() if error > 0.1]
    assert not letters


@pytest.mark.guest_only("amd64-6.1")
def test_a_minute_of_load_hangs_nothing(spent):
    loads = ["ls -lR /proc/sys /sys/kernel", "head -c 2000000 /dev/zero | gzip | wc", "ping -q -c 50 -i 0.01 127.0.0.1",
             "mkdir d; for i in 1 2 3 4 5; do echo >d/$i; done; rm -r d"]
    loop = "while [ ! -e stop ]; do {}; done >/dev/null 2>&1 &"
    script = " ".join(["ip link set lo up;", *map(loop.format, loads), "sleep 60; touch stop; wait"])
    recording = spent.record("sh", "-c", script, options=["--all", *KERNEL_LOCKS], timeout=400)
    assert recording.table("locks").total("acquired") > 100000
    log = spent.execute("dmesg").stdout
    assert "BUG" not in log and "WARNING" not in log and "stall" not in log


@pytest.mark.guest_only("arm64")
def test_without_probes_hold_times_are_unavailable(spent):
    recording = spent.record("sh", "-c", "ls -R /proc/sys & ls -R /proc/sys; wait", options=KERNEL_LOCKS)
    assert "Hold times are unavailable" in " ".join(recording.run("locks").stdout.split())
    assert all(lock["hold_s"] is None for lock in recording.table("locks"))


@pytest.mark.guest_only("amd64-6.1")
def test_a_plain_user_is_told_what_it_takes(spent):
    assert "sudo" in spent.as_plain_user().run("--kernel-locks", "true", status=125).stderr

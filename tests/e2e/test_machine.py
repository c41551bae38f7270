"""spent doctor and spent events say what this user can do here."""

import json

import pytest

from driver import Table


def test_doctor_names_the_source_that_a_recording_uses(spent):
    for user in spent, spent.as_plain_user():
        checks = user.table("doctor")
        best = next(name for name in ("bpf", "perf", "basic") if checks.one(check=f"{name} source")["works"] == "yes")
        assert f"will use the {best} source" in user.run("doctor").stdout
        assert best in user.record("true").result.stderr


def test_doctor_blames_a_seccomp_filter(spent, program):
    result = spent.as_plain_user().execute(program("deny_perf"), spent.path, "doctor", "--format", "json")
    checks = Table(json.loads(result.stdout))
    assert checks.one(check="basic source")["works"] == "yes"
    assert "seccomp" in checks.one(check="perf source", works="no")["detail"]


@pytest.mark.guest_only("amd64-6.1")
def test_doctor_gives_the_smallest_step_on_stock_debian(spent):
    assert "Next step: sudo sysctl kernel.perf_event_paranoid=2" in spent.as_plain_user().run("doctor").stdout


@pytest.mark.root
def test_events_are_listed_and_searched(spent):
    assert spent.table("events").one(event="page-faults")["kind"] == "software"
    assert spent.table("events", "SCHED", "switch").one(event="sched:sched_switch")["kind"] == "tracepoint"
    assert spent.table("events", "no such words") == []
    assert spent.table("events", "--all", "mispredicted").one(event="branch-misses")


def test_a_wrong_event_gets_near_matches_before_anything_runs(spent):
    result = spent.run("-e", "page-fualts", "echo", "ran", status=125)
    assert "did you mean 'page-faults'" in result.stderr
    assert result.stdout == ""


def test_uarch_needs_its_events(spent):
    recording = spent.with_source("basic").record("true")
    assert "--uarch" in recording.run("uarch", status=1).stderr

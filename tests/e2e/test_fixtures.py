"""Recordings of every kind, as earlier builds wrote them, still give the same reports."""

import pytest

import fixtures


@pytest.mark.parametrize("name", fixtures.NAMES)
def test_an_old_recording_reads_the_same(spent, name):
    expected = fixtures.expected(name)
    assert len(expected["report"]) > 1
    for command, lines in expected.items():
        assert fixtures.table(spent.path, name, command) == lines, f"if meant, run scripts/add-fixture --expect {name}"
    summary = spent.run("summary", *(fixtures.FOLDER / name).glob("*.spent")).stdout
    assert ("partial" in summary) == (name == "killed")

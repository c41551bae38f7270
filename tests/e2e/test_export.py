"""Each export has the report's totals, as its own consumer reads them."""

import collections
import gzip
import json
import re
from xml.etree import ElementTree

import pytest

AWKWARD = "=a;b<c>&,d"
SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def recording(spent, program):
    return spent.record(program("callers", "-g0"), 30, "a-secret-argument")


def nanoseconds(recording, column, *options):
    """By function name, without those that have none."""
    sums = collections.Counter()
    for row in recording.report(*options):
        sums[row["function"]] += round(row[column] * 1e9)
    return +sums


def export(recording, form, *options):
    path = recording.spent.folder / f"export.{form}"
    recording.run("export", "--format", form, "-o", path, *options)
    return path


def test_folded_lines_sum_to_the_report(recording):
    stacks = recording.stacks()
    leaves = collections.Counter()
    for frames, weight in stacks:
        leaves[frames[-1]] += weight
    assert leaves == {name.replace(";", ":"): ns for name, ns in nanoseconds(recording, "self_s").items()}
    assert len({tuple(frames) for frames, _ in stacks}) == len(stacks)
    assert any(frames[0] == "callers" and frames[-3:] == ["main", "heavy", "leaf"] for frames, _ in stacks)
    assert all("heavy" in frames for frames, _ in recording.stacks("--focus", "^heavy$"))


def test_svg_runs_in_a_browser(spent, recording):
    path = export(recording, "svg").rename(spent.folder / "flame.svg")
    # The same file, with a click and a search after its own script.
    probe = "<script>boxes.find(box => box.name === 'heavy').element.onclick(); search('heavy')</script></svg>"
    (spent.folder / "probe.svg").write_text(path.read_text().rstrip().removesuffix("</svg>") + probe)
    page = spent.execute("chromium", "--headless", "--no-sandbox", "--disable-background-networking",
                         "--user-data-dir=browser", "--dump-dom", "probe.svg").stdout
    root = ElementTree.fromstring(page)
    boxes = {box[0].text.split("\n")[0]: box for box in root.iter(f"{SVG}svg") if box.get("data-weight")}
    totals = nanoseconds(recording, "total_s")
    whole = sum(nanoseconds(recording, "self_s").values())
    assert int(boxes["all"].get("data-weight")) == whole
    assert int(boxes[AWKWARD].get("data-weight")) == totals[AWKWARD]
    assert float(boxes["heavy"].get("width")[:-1]) == pytest.approx(100)
    assert "none" in boxes["light"].get("style")
    found = root.find(f"{SVG}text[@id='search']").text
    assert float(found.removeprefix("heavy: ")[:-1]) == pytest.approx(100 * totals["heavy"] / whole, abs=.1)


def test_pprof_is_read_by_go(spent, recording):
    top = spent.execute("go", "tool", "pprof", "-top", "-unit=ns", "-nodefraction=0", export(recording, "pprof")).stdout
    rows = re.findall(r"^ *(\d+)\w* +\S+% +\S+% +(\d+)\w* +\S+% +(.*?)(?: \((?:partial-)?inline\))?$", top, re.M)
    assert {name: int(flat) for flat, _, name in rows if int(flat)} == nanoseconds(recording, "self_s")
    assert {name: int(total) for _, total, name in rows}["recurse"] == nanoseconds(recording, "total_s")["recurse"]
    assert "File: callers" in top and "Type: cpu" in top


@pytest.mark.parametrize("column, inclusive", [("self_s", "no"), ("total_s", "yes")])
def test_callgrind_is_read_by_callgrind_annotate(spent, recording, column, inclusive):
    result = spent.execute("callgrind_annotate", "--threshold=100", "--auto=no", "--show-percs=no",
                           f"--inclusive={inclusive}", export(recording, "callgrind"))
    rows = re.findall(r"^ *([\d,]+) +\?\?\?:(.*) \[", result.stdout, re.M)
    costs = {name: int(cost.replace(",", "")) for cost, name in rows}
    expected = nanoseconds(recording, column)
    for name in ("leaf", "heavy", "recurse", AWKWARD):
        assert costs.get(name, 0) == expected[name]
    assert f"{sum(nanoseconds(recording, 'self_s').values()):,}  PROGRAM TOTALS" in result.stdout
    assert result.stderr == ""


def test_firefox_tables_are_consistent(recording):
    profile = json.loads(export(recording, "firefox", "--weight", "wall").read_text())
    shared = profile["shared"]
    tables = [table for table in shared.values() if isinstance(table, dict)]
    for table in tables + [thread[part] for thread in profile["threads"] for part in ("samples", "markers")]:
        assert {len(column) for column in table.values() if isinstance(column, list)} == {table["length"]}
    assert all(prefix is None or prefix < index for index, prefix in enumerate(shared["stackTable"]["prefix"]))
    leaves = collections.Counter()
    for thread in profile["threads"]:
        for stack, weight in zip(thread["samples"]["stack"], thread["samples"]["weight"]):
            function = shared["frameTable"]["func"][shared["stackTable"]["frame"][stack]]
            leaves[shared["stringArray"][shared["funcTable"]["name"][function]]] += round(weight * 1e6)
    assert leaves == nanoseconds(recording, "self_s", "--weight", "wall")


def test_perfetto_slices_nest_and_add_up(recording):
    events = json.loads(export(recording, "perfetto").read_text())["traceEvents"]
    leaves = collections.Counter()
    stacks, clocks = collections.defaultdict(list), collections.Counter()
    for event in (event for event in events if event["ph"] in "BE"):
        stack, now = stacks[event["tid"]], round(event["ts"] * 1000)
        assert now >= clocks[event["tid"]]
        if stack:
            leaves[stack[-1]] += now - clocks[event["tid"]]
        clocks[event["tid"]] = now
        if event["ph"] == "B":
            stack.append(event["name"])
        else:
            assert stack.pop() == event["name"]
    assert not any(stacks.values())
    assert +leaves == nanoseconds(recording, "self_s")


def test_no_export_holds_the_command_line(recording):
    assert "a-secret-argument" in recording.run("processes", "--format", "csv").stdout
    for form in ("folded", "svg", "pprof", "firefox", "perfetto", "callgrind"):
        contents = export(recording, form).read_bytes()
        contents = gzip.decompress(contents) if form == "pprof" else contents
        assert b"heavy" in contents and b"a-secret-argument" not in contents


def test_a_planted_link_is_replaced_not_followed(spent, recording):
    (spent.folder / "victim").write_text("precious")
    (spent.folder / "export.folded").symlink_to("victim")
    assert "heavy" in export(recording, "folded").read_text()
    assert (spent.folder / "victim").read_text() == "precious"


def test_mistakes_are_named(recording):
    assert "choose a --format" in recording.run("export", status=2).stderr
    assert "no event 'cycles'" in recording.run("export", "--format", "svg", "-e", "cycles", status=2).stderr
    assert "recording itself" in recording.run("export", "--format", "svg", "-o", recording.path, status=2).stderr
    assert "No space left" in recording.run("export", "--format", "svg", "-o", "/dev/full", status=1).stderr

"""Scripts written for VTune."""

import csv
import io
import re
import shutil
import subprocess
import time

import pytest

FUNCTION_COLUMNS = ["Module", "Function (Full)", "Source File", "Start Address"]
TIME_COLUMNS = ["CPU Time", "CPU Time:Effective Time", "CPU Time:Spin Time", "CPU Time:Overhead Time"]


def report(spent, *arguments, delimiter=","):
    text = spent.run("-report", *arguments, "-format=csv", f"-csv-delimiter={delimiter}").stdout
    return list(csv.reader(io.StringIO(text), delimiter=delimiter, strict=True))


def by_first(rows):
    return {row[0]: dict(zip(rows[0], row)) for row in rows[1:]}


@pytest.fixture
def callers(program):
    return program("callers", "-fno-inline")


@pytest.fixture
def collected(spent, callers):
    return spent.run("-collect", "hotspots", callers, 30)


def test_collect_prints_the_summary(spent, collected):
    assert re.match(r"Elapsed Time: \d+\.\d{3}s\n    CPU Time: 0\.\d{3}s\n", collected.stdout)
    for words in ("    Total Thread Count: 1\n", "    Paused Time: 0s\n", "\nTop Hotspots\n",
                  "\nCollection and Platform Info\n"):
        assert words in collected.stdout
    assert spent.run("-R", "summary").stdout == collected.stdout
    assert report(spent, "summary")[1][:2] == ["0", "Elapsed Time"]


def test_result_folders_count_up_through_a_link(spent, callers):
    (spent.folder / "vtune").symlink_to(spent.path)
    spent.shell(f"""set -e
        ./vtune -c hotspots -k sampling-mode=sw -knob sampling-interval=0.5 -knob stack-size=0 -quiet -no-summary \\
            -data-limit=0 -finalization-mode full -search-dir . -source-search-dir . {callers} 1
        ./vtune --collect=threading -knob sampling-and-waits=hw -- true
        ./vtune -collect advanced-hotspots -knob enable-stack-collection=false -r 'deep/run@@{{at}}' true
        ./vtune -collect concurrency --result-dir=named true""")
    assert sorted(str(path.parent.relative_to(spent.folder)) for path in spent.folder.rglob("*.spent")) == [
        "deep/run00ah", "named", "r000hs", "r001tr"]
    assert "Application Command Line: true" in spent.run("-report", "summary").stdout
    assert "already holds" in spent.run("-collect", "hotspots", "-r", "named", "true", status=1).stderr
    spent.run("-collect", "hotspots", "sh", "-c", "exit 7", status=7)


def test_hotspots_agrees_with_report(spent, collected):
    rows = report(spent, "hotspots", "-inline-mode", "off")
    assert rows[0] == ["Function", *TIME_COLUMNS, *FUNCTION_COLUMNS]
    own = spent.open("r000hs/recording.spent").report("--no-inline").one(function="leaf")
    assert rows[1][:7] == ["leaf", f"{own['self_s']:.6f}", f"{own['self_s']:.6f}", "0.0", "0.0", "callers", "leaf"]
    assert rows[1][7] == "callers.c" and re.fullmatch("0x[0-9a-f]+", rows[1][8])
    assert spent.run("-report", "hotspots", "-format", "csv").stdout.startswith("Function\tCPU Time\t")
    assert report(spent, "hotspots", "-inline-mode=off", delimiter="|") == rows


def test_groups_filters_columns_and_order(spent, collected):
    whole = sum(float(row[1]) for row in report(spent, "hotspots")[1:])
    for key, names in {"module": ["Module"], "process": ["Process"], "thread": ["Thread"], "cpuid": ["Logical Core"],
                       "source-file": ["Source File"], "source-line": ["Source File", "Source Line"],
                       "thread,module": ["Thread", "Module"]}.items():
        rows = report(spent, "hotspots", "-group-by", key)
        assert rows[0] == names + TIME_COLUMNS
        assert sum(float(row[len(names)]) for row in rows[1:]) == pytest.approx(whole, abs=1e-4)
    plain = ["hotspots", "-inline-mode=off"]
    either = report(spent, *plain, "-filter", "function=leaf", "-filter", "function=recurse")
    assert list(by_first(either)) == ["leaf", "recurse"]
    assert "leaf" not in by_first(report(spent, *plain, "-filter", "module!=callers"))
    assert len(report(spent, *plain, "-filter", "process=another")) == 1
    assert report(spent, *plain, "-column", "spin,Module")[0] == ["Function", "CPU Time:Spin Time", "Module"]
    rising = [float(row[1]) for row in report(spent, *plain, "-sort-asc", "CPU Time")[1:]]
    assert rising == sorted(rising)
    last = report(spent, *plain, "-filter=module=callers", "-filter=function!=main", "-S", "Function", "-limit", 1)
    assert list(by_first(last)) == ["recurse"]
    spent.run("-report", *plain, "-report-output", "out.txt")
    assert re.match(r"Function +CPU Time .*\n-+  -+ .*\nleaf +0\.\d{3}s ", (spent.folder / "out.txt").read_text())


def test_the_reports_of_stacks(spent, collected):
    totals = {row["function"]: row["total_s"] for row in spent.open("r000hs/recording.spent").report()}
    rows = report(spent, "top-down", "-inline-mode=off")
    assert rows[0] == ["Function Stack", "CPU Time:Total", "CPU Time:Self", "Module"]
    assert rows[1][:2] == ["Total", "100.000000"]
    levels = {row[0].strip(): len(row[0]) - len(row[0].lstrip()) for row in rows[1:]}
    assert levels["leaf"] == levels["heavy"] + 1 == levels["main"] + 2

    rows = report(spent, "callstacks", "-inline-mode=off")
    assert rows[0] == ["Function", "Function Stack", "CPU Time", *FUNCTION_COLUMNS]
    assert [row[:2] for row in rows[1:4]] == [["leaf", ""], ["", "heavy"], ["", "main"]]

    rows = report(spent, "gprof-cc", "-inline-mode=off")
    assert rows[0] == ["Index", "% CPU Time:Total", "CPU Time:Self", "CPU Time:Children", "Name", "Index"]
    at = [row[4] for row in rows].index("leaf")
    assert [row[4] for row in rows[at - 2:at]] == ["  heavy", "  light"]
    for name in ("leaf", "recurse"):
        row = next(row for row in rows if row[4] == name)
        assert float(row[2]) + float(row[3]) == pytest.approx(totals[name], abs=2e-6)


def test_two_results_are_compared(spent, collected, callers):
    spent.run("-collect", "hotspots", callers, 10)
    rows = report(spent, "hotspots", "-inline-mode=off", "-r", "r000hs", "-r", "r001hs")
    assert rows[0][:4] == ["Function", "Result 1:CPU Time", "Result 2:CPU Time", "Difference:CPU Time"]
    first, second, difference = map(float, rows[1][1:4])
    assert rows[1][0] == "leaf" and first > second > 0 and difference == pytest.approx(first - second, abs=2e-6)


@pytest.mark.root
def test_chosen_events(spent, callers):
    spent.run("-collect-with", "runsa", "-knob", "event-config=page-faults:sa=1,context-switches:sa=10", callers, 5)
    rows = report(spent, "hw-events")
    assert [name.split(":sav")[0] for name in rows[0][:3]] == [
        "Function", "Hardware Event Count:page-faults", "Hardware Event Count:context-switches"]
    assert sum(int(row[1]) for row in rows[1:]) > 20


@pytest.mark.root
def test_attach_and_control(spent, program):
    unique = shutil.copy(program("callers"), spent.folder / spent.folder.name)
    with subprocess.Popen([unique, "60000"]) as target:
        try:
            spent.run("-collect", "hotspots", "-target-pid", target.pid, "-d", 1, "-resume-after", .1, "-r", "pid")
            options = ["-target-process", target.args[0].name, "-duration", "unlimited", "-start-paused", "-r", "live"]
            with spent.start("-collect", "hotspots", *options) as live:
                try:
                    deadline = time.monotonic() + 30
                    while "paused" not in spent.run("-command", "status", "-r", "live", status=None).stdout:
                        assert time.monotonic() < deadline
                    for verb in ("resume", "mark", "pause", "resume"):
                        spent.run("-command", verb, "-r", "live")
                        time.sleep(.2)
                    spent.run("-command", "stop", "-r", "live")
                    assert live.wait(30) == 0
                finally:
                    live.kill()
        finally:
            target.kill()
    for folder in ("pid", "live"):
        assert "leaf" in by_first(report(spent, "hotspots", "-inline-mode=off", "-r", folder))
        assert "Paused Time: 0s" not in spent.run("-report", "summary", "-r", folder).stdout


@pytest.mark.guest_only("amd64-6.12")
def test_the_whole_system(spent):
    spent.run("-collect", "system-overview", "-duration", 1, "-no-summary")
    spent.run("-collect", "hotspots", "-analyze-system", "-no-summary", "sleep", 1)
    for folder in ("r000so", "r001hs"):
        assert len(report(spent, "hotspots", "-group-by", "process", "-r", folder)) > 2


def test_what_spent_lacks_is_refused_by_name(spent):
    assert "'gpu-offload'" in spent.run("-collect", "gpu-offload", "true", status=2).stderr
    assert "-ring-buffer" in spent.run("-collect", "hotspots", "-ring-buffer", "1", "true", status=2).stderr
    assert "'timeline'" in spent.run("-report", "timeline", "-r", ".", status=2).stderr
    assert "no result" in spent.run("-report", "hotspots", status=1).stderr
    spent.run("-collect", "hotspots", "./missing", status=127)
    assert not list(spent.folder.iterdir())

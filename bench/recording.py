"""Recording: the cost of a sample, start-up, a compiler's run, a flood of switches, and attaching."""

import json
import shlex
import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from compiler import PROGRAMS
from harness import Bench, Command

PERF: Command = ["perf", "record", "-q", "--no-bpf-event", "-N", "-o", "perf.data"]
DWARF: Command = ["--call-graph", "dwarf,65528"]
RATE = 10000
NAMES_AND_CODE = {"strings", "functions", "locations", "codes", "code_lines", "code_targets", "source_files"}


def spent(bench: Bench, *options: str | int) -> Command:
    return [bench.spent, "-o", "bench.spent", *options, "--"]


def samples_in(bench: Bench) -> int:
    rows = json.loads(bench.run([bench.spent, "report", "--format", "json", "bench.spent"]).stdout)
    return sum(row["samples"] for row in rows)


def bytes_by_table(path: Path) -> Counter[str]:
    data, at, sizes = path.read_bytes(), 12, Counter[str]()
    while at < len(data):
        size = 24 + int.from_bytes(data[at + 8:at + 12], "little")
        sizes[data[at + 24:data.index(0, at + 24)].decode()] += size
        at += size
    return sizes


def sample_cost(bench: Bench) -> None:
    """What the program loses to interrupts, plus the recorder's own CPU time beyond its start-up."""
    deep = bench.program("deep")

    def overhead(prefix: Command, seconds: float, extra: Sequence[int]) -> float:
        usage = bench.run([*prefix, deep, seconds, *extra])
        interrupted, cpu = map(float, usage.stdout.split())
        return interrupted + usage.cpu - cpu

    def per_second(prefix: Command, *extra: int) -> float:
        return statistics.median(overhead(prefix, 1.1, extra) - overhead(prefix, 0.1, extra) for _ in range(3))

    idle = per_second([])
    floor = (per_second([], RATE) - idle) / RATE
    perf = (per_second([*PERF, "-F", RATE, *DWARF]) - idle) / RATE
    bpf, plain = ((per_second(spent(bench, "-q", "-F", RATE, "--source", source)) - idle) / RATE
                  for source in ("bpf", "perf"))
    what = "CPU a sample, 20 KB of stack, 10 kHz"
    bench.compare(f"{what}: `bpf`", bpf, "`perf record --call-graph dwarf,65528`", perf, "s", "4x")
    bench.compare(f"{what}: `bpf`", bpf, "A timer that records nothing", floor, "s", "0.67x")
    bench.compare(f"{what}: `perf`", plain, "`perf record --call-graph dwarf,65528`", perf, "s", "2x")


def start_up(bench: Bench) -> None:
    both = f"{shlex.join(map(str, PERF))} true && perf report --stdio"
    bpf, plain, perf = bench.race([*spent(bench), "true"], [*spent(bench, "--source", "perf"), "true"],
                                  ["sh", "-c", both], runs=9)
    for source, usage in (("bpf", bpf), ("perf", plain)):
        bench.compare(f"`true`, to the summary: `{source}`", usage.elapsed, "`perf record` and `perf report`",
                      perf.elapsed, "s", "2x")


def compiler(bench: Bench) -> None:
    once = f"clang++ -O2 -c {shlex.quote(str(PROGRAMS / 'heavy_regex.cpp'))}"
    bench.run(["sh", "-c", once])
    workload = ["sh", "-c", f"for i in 1 2 3; do {once}; done; date +%s.%N"]
    ours = bench.run([*spent(bench), *workload])
    after_exit = time.time() - float(ours.stdout)
    samples = samples_in(bench)
    bench.run([*PERF, "-F", 1000, "--call-graph", "dwarf", *workload])
    report = bench.run(["perf", "report", "--stdio", "--no-inline"])
    what = f"clang++, {ours.elapsed:.0f} s"
    bench.compare(f"{what}: from its exit to the summary", after_exit, "`perf report --no-inline`", report.elapsed, "s",
                  "5x")
    sizes = bytes_by_table(bench.folder / "bench.spent")
    observed = sum(size for table, size in sizes.items() if table not in NAMES_AND_CODE)
    theirs = (bench.folder / "perf.data").stat().st_size
    for part, size, target in (("without", observed, "100 B"), ("with", sum(sizes.values()), "")):
        bench.compare(f"{what}: file a sample, {part} names and code", size / samples,
                      "`perf record --call-graph dwarf`", theirs / samples, "B", target)
    peak = bench.run([*spent(bench, "-q"), "sh", "-c", f"for i in 1 2 3; do {once}; done; grep HWM /proc/$PPID/status"])
    bench.report(f"{what}: the recorder's memory", int(peak.stdout.split()[1]) * 1024, "B", "200 MB")


def switches(bench: Bench) -> None:
    """Two processes that work for about 9 us between switches."""
    program, rounds = bench.program("ping_pong"), 50000
    work = int(1e9 * 9e-6 / bench.run([program, 1, 500000000]).cpu)
    workload: Command = [program, rounds, work]
    bare, default, waits, perf = bench.race(
        workload, [*spent(bench, "-q"), *workload], [*spent(bench, "-q", "--waits"), *workload],
        [*PERF, "-e", "context-switches", "-c", 1, "--call-graph", "dwarf", *workload], runs=3)
    what = f"CPU a switch, at {2 * rounds / bare.elapsed:,.0f} a second, start-up included"
    added = [(usage.cpu - bare.cpu) / (2 * rounds) for usage in (default, waits, perf)]
    bench.report(f"{what}: default", added[0], "s")
    bench.compare(f"{what}: `--waits`", added[1], "`perf record --call-graph dwarf` at each switch", added[2], "s",
                  "2x")


def attaching(bench: Bench) -> None:
    with subprocess.Popen([bench.program("steered")], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as target:
        assert target.stdin and target.stdout
        target.stdin.write(b"idle 2000\n")
        target.stdin.flush()
        target.stdout.readline()
        sources = ("bpf", "perf", "basic")
        *ours, perf = bench.race(*([*spent(bench, "-q", "--source", source, "-p", target.pid), "true"]
                                   for source in sources), [*PERF, "-p", target.pid, "--", "true"], runs=3)
    for source, usage in zip(sources, ours):
        bench.compare(f"Attach to 2,000 threads and leave: `{source}`", usage.elapsed, "`perf record -p`", perf.elapsed,
                      "s", "under 1 s")


def run(bench: Bench) -> None:
    for measure in (sample_cost, start_up, compiler, switches, attaching):
        measure(bench)

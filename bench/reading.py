"""Reading recordings: the time to a first answer, and how often `spent diff` is right."""

import json
import statistics
from pathlib import Path

from harness import Bench

TRIALS = 40


def large_recording(bench: Bench) -> None:
    bench.run([bench.spent.parent / "tests" / "synthesize", "large.spent"])
    commands = [["summary"], ["report"], ["report", "--time", "5:7"], ["tree", "--inverted"]]
    usages = bench.race(*([str(bench.spent), *command, "large.spent"] for command in commands), runs=3)
    for command, usage in zip(commands, usages):
        bench.report(f"Load 10 million samples of 1,000 threads, then `{' '.join(command)}`", usage.elapsed, "s", "1 s")
    bench.report("Memory for that", max(usage.memory for usage in usages), "B", "1 GB")


def record(bench: Bench, name: str, command: list[str | int | float | Path]) -> tuple[str, float]:
    """Returns the file, and how much decode varied from run to run by the program's own clock."""
    usage = bench.run([bench.spent, "-q", "-o", name, "--repeat", 5, "-F", 10000, "--no-stacks", "--", *command])
    times = [float(line.split()[0]) for line in usage.stdout.splitlines()]
    return name, statistics.stdev(times) / statistics.mean(times)


def verdicts(bench: Bench, before: str, after: str, by: str = "function") -> dict[str, str]:
    rows = json.loads(bench.run([bench.spent, "diff", "--format", "json", "--by", by, before, after]).stdout)
    return {row.get("function") or row["measure"]: row["verdict"] for row in rows if row["verdict"] != "unclear"}


def trials(bench: Bench) -> None:
    tuned = bench.program("tuned")
    before, noise = record(bench, "0.spent", [tuned, 15, 9, 6])
    noises, false, found, beside = [noise], 0, 0, 0
    for trial in range(1, TRIALS + 1):
        faster, faster_noise = record(bench, "faster.spent", [tuned, 13.5, 9, 6])
        same, noise = record(bench, f"{trial}.spent", [tuned, 15, 9, 6])
        noises += [faster_noise, noise]
        false += bool(verdicts(bench, before, same) or verdicts(bench, before, same, "time"))
        changes = verdicts(bench, before, faster)
        found += changes.pop("decode", None) == "faster"
        beside += bool(changes)
        before = same
    bench.report(f"`diff` of an unchanged program: any verdict, of {TRIALS}", false, "", "at most 2")
    bench.report(f"`diff` with half the time 10% faster: found, of {TRIALS}", found, "", "at least 36")
    bench.report(f"The same: a verdict on another function, of {TRIALS}", beside, "", "0")
    bench.note(f"In the `diff` trials, run-to-run noise was {statistics.median(noises):.1%} at the median, and over 2% "
               f"in {sum(noise > 0.02 for noise in noises)} of {len(noises)} recordings.")


def run(bench: Bench) -> None:
    large_recording(bench)
    trials(bench)

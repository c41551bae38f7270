"""Reading recordings: the time to a first answer, and how often intervals and `spent diff` are right."""

import json
import statistics
from dataclasses import dataclass
from pathlib import Path

from harness import Bench

TRIALS = 40
FUNCTIONS = ["decode", "parse", "store"]


@dataclass(frozen=True)
class Recorded:
    path: str
    runs: list[list[float]]  # Each function's seconds, by the program's own clock.

    @property
    def noise(self) -> float:
        decode = [run[0] for run in self.runs]
        return statistics.stdev(decode) / statistics.mean(decode)


def large_recording(bench: Bench) -> None:
    bench.run([bench.spent.parent / "tests" / "synthesize", "large.spent"])
    commands = [["summary"], ["report"]]
    usages = bench.race(*([str(bench.spent), *command, "large.spent"] for command in commands), runs=3)
    for command, usage in zip(commands, usages):
        bench.report(f"Load 10 million samples of 1,000 threads, then `{' '.join(command)}`", usage.elapsed, "s", "1 s")
    bench.report("Memory for that", max(usage.memory for usage in usages), "B", "1 GB")


def record(bench: Bench, path: str, tuned: Path, decode: float) -> Recorded:
    options = ["-q", "-o", path, "--repeat", "5", "-F", "10000", "--no-stacks"]
    usage = bench.run([str(bench.spent), *options, str(tuned), str(decode), "9", "6"])
    return Recorded(path, [[float(word) for word in line.split()] for line in usage.stdout.splitlines()])


def verdicts(bench: Bench, before: Recorded, after: Recorded, by: str = "function") -> dict[str, str]:
    rows = json.loads(bench.run([bench.spent, "diff", "--format", "json", "--by", by, before.path, after.path]).stdout)
    return {row.get("function") or row["measure"]: row["verdict"] for row in rows if row["verdict"] != "unclear"}


def count_covered(bench: Bench, recorded: Recorded) -> int:
    rows = json.loads(bench.run([bench.spent, "report", "--format", "json", recorded.path]).stdout)
    measured = {name: statistics.fmean(times) for name, times in zip(FUNCTIONS, zip(*recorded.runs))}
    return sum(row["self_low_s"] <= measured.get(row["function"], -1) <= row["self_high_s"] for row in rows)


def trials(bench: Bench) -> None:
    tuned = bench.program("tuned")
    before = record(bench, "0.spent", tuned, 15)
    noises, false, found, beside, covered, quiet, found_quiet = [before.noise], 0, 0, 0, 0, 0, 0
    for trial in range(1, TRIALS + 1):
        faster, same = record(bench, "faster.spent", tuned, 13.5), record(bench, f"{trial}.spent", tuned, 15)
        noises += [faster.noise, same.noise]
        covered += count_covered(bench, same)
        false += bool(verdicts(bench, before, same) or verdicts(bench, before, same, "time"))
        changes = verdicts(bench, before, faster)
        is_found, is_quiet = changes.pop("decode", None) == "faster", max(before.noise, faster.noise) <= 0.02
        found, quiet, found_quiet = found + is_found, quiet + is_quiet, found_quiet + (is_found and is_quiet)
        beside += bool(changes)
        before = same
    bench.report(f"95% intervals that hold the program's own figure, of {3 * TRIALS}", covered, "", "at least 112")
    bench.report(f"`diff` of an unchanged program: any verdict, of {TRIALS}", false, "", "at most 2")
    bench.report(f"`diff` with half the time 10% faster: found, of {TRIALS}", found, "", "at least 36")
    bench.report(f"The same: a verdict on another function, of {TRIALS}", beside, "", "0")
    bench.note(f"In the `diff` trials, the median run-to-run noise was {statistics.median(noises):.1%}. It was at most "
               f"2% on both sides of {quiet} comparisons, and the change was found in {found_quiet} of those.")


def run(bench: Bench) -> None:
    large_recording(bench)
    trials(bench)

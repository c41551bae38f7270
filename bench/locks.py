"""What --locks adds to an uncontended lock and unlock, and its memory with a million locks."""

import statistics

from harness import Bench, Command


def run(bench: Bench) -> None:
    pairs = bench.program("lock_pairs", "-pthread")
    record = [str(bench.spent), "-q", "-o", "locks.spent"]
    commands: list[Command] = [
        [pairs, 5_000_000],
        [*record, "--locks", pairs, 5_000_000],
        ["uftrace", "record", "--force", pairs, 1_000_000],
    ]
    rounds = [[float(bench.run(command).stdout) * 1e-9 for command in commands] for _ in range(7)]
    bare, ours, theirs = (statistics.median(times) for times in zip(*rounds))
    bench.compare("Added to an uncontended lock and unlock", ours - bare, "uftrace record --force", theirs - bare, "s",
                  target="40 ns, 4x")
    bench.note(f"The bare pair takes {bare * 1e9:.0f} ns. spent's figure includes its sampling.")

    known = bench.program("lock_known", "-pthread")
    for count in (1_000_000, 5_000_000):
        alone, traced = bench.race([known, "many", count], [*record, "--locks", known, "many", count], runs=1)
        bench.report(f"Memory added by {count:,} distinct locks", traced.memory - alone.memory, "B", target="bounded")
    bench.report("Their recording", (bench.folder / "locks.spent").stat().st_size, "B")

"""The basic source, as a plain user at its default rate: fixed work under 20 KB of stack, and attaching."""

import statistics
import subprocess
from pathlib import Path

from harness import Bench

NOBODY = 65534


def run(bench: Bench) -> None:
    spent = bench.folder / "spent"
    spent.write_bytes(bench.spent.read_bytes())
    spent.chmod(0o755)
    record: list[str | Path] = [spent, "--source", "basic", "-q", "-o", "out.spent"]
    program = bench.program("interruptions")

    def lost(*prefix: str | Path) -> float:
        return float(bench.run([*prefix, program], user=NOBODY).stdout)

    slowdown = statistics.median(lost(*record) - lost() for _ in range(5))
    bench.report("Slowdown", 100 * slowdown, "%", target="3 %")

    with subprocess.Popen([program, "2000"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, user=NOBODY,
                          group=NOBODY) as crowd:
        assert crowd.stdout
        crowd.stdout.readline()
        usage = bench.run([*record, "-p", crowd.pid, "-d", 0.01], user=NOBODY)
    bench.report("Attach to 2,000 threads, and leave", usage.elapsed, "s", target="1 s")

"""What a benchmark is written with. Each other bench/NAME.py has `def run(bench: Bench) -> None`."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from compiler import ROOT, compile_program

Command = Sequence[str | int | float | Path]


@dataclass(frozen=True)
class Usage:
    """What a command and the children that it waited for used."""

    elapsed: float  # Seconds.
    cpu: float  # Seconds, user and system.
    memory: float  # Bytes: the largest resident set of any one process.
    stdout: str
    stderr: str


def figure(value: float, unit: str) -> str:
    """Three significant digits. Seconds ("s") and bytes ("B") get a fitting prefix."""
    prefixes = {"s": [(1, ""), (1e-3, "m"), (1e-6, "u"), (1e-9, "n")], "B": [(1e9, "G"), (1e6, "M"), (1e3, "k")]}
    scale, prefix = next((pair for pair in prefixes.get(unit, []) if abs(value) >= pair[0]), (1, ""))
    value /= scale
    return f"{value:,.0f} {prefix}{unit}".strip() if abs(value) >= 100 else f"{value:.3g} {prefix}{unit}".strip()


class Bench:
    """Commands run in `folder`, which is deleted afterwards."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.spent = Path(os.environ.get("SPENT", ROOT / "build" / "spent")).resolve()
        self.rows: list[tuple[str, ...]] = []
        self.notes: list[str] = []

    def program(self, name: str | Path, *flags: str | Path, cc: str | None = None) -> Path:
        """Compiles tests/programs/NAME, or any other source file."""
        return compile_program(name, *flags, cc=cc)

    def run(self, command: Command, env: Mapping[str, str] | None = None, user: int | None = None) -> Usage:
        """Runs the command once. It must succeed."""
        words = [str(word) for word in command]
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err, tempfile.NamedTemporaryFile() as peak:
            # A child of Python would start with Python's resident set as its peak, so a small program forks it.
            os.chmod(peak.name, 0o666)
            if user is not None:
                os.chown(peak.name, user, user)
            start = time.perf_counter()
            process = subprocess.Popen(["time", "-f", "%M", "-o", peak.name, *words], cwd=self.folder, user=user,
                                       group=user, env={**os.environ, **(env or {})}, stdin=subprocess.DEVNULL,
                                       stdout=out, stderr=err)
            _, process.returncode, usage = os.wait4(process.pid, 0)
            elapsed = time.perf_counter() - start
            out.seek(0)
            err.seek(0)
            stdout, stderr = (file.read().decode(errors="replace") for file in (out, err))
            if process.returncode:
                raise RuntimeError(f"{' '.join(words)} failed:\n{stderr}")
            return Usage(elapsed, usage.ru_utime + usage.ru_stime, int(peak.read()) * 1024, stdout, stderr)

    def race(self, *commands: Command, runs: int = 5) -> list[Usage]:
        """Each command's medians. They take turns, so that a change in the machine's speed touches all alike."""
        rounds = [[self.run(command) for command in commands] for _ in range(runs)]
        return [median_usage(usages) for usages in zip(*rounds)]

    def compare(self, what: str, ours: float, peer: str, theirs: float, unit: str, target: str = "") -> None:
        """A row with a ratio, for a figure of which less is better."""
        ratio = figure(theirs / ours, "") + "x" if ours > 0 else ""
        self.rows.append((what, figure(ours, unit), peer, figure(theirs, unit), ratio, target))

    def report(self, what: str, ours: float, unit: str, target: str = "") -> None:
        """A row with no peer."""
        self.rows.append((what, figure(ours, unit), "", "", "", target))

    def note(self, text: str) -> None:
        self.notes.append(text)

    def print(self) -> None:
        rows = [("Measure", "spent", "Peer", "Peer's figure", "Peer / spent", "Target"), *self.rows]
        columns = [column for column in zip(*rows) if any(column[1:])]
        lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in zip(*columns)]
        print(*lines[:1], "|---" * len(columns) + "|", *lines[1:], *(f"\n{note}" for note in self.notes), sep="\n")
        sys.stdout.flush()


def median_usage(usages: Sequence[Usage]) -> Usage:
    def median(of: Callable[[Usage], float]) -> float:
        return statistics.median(map(of, usages))

    return Usage(median(lambda u: u.elapsed), median(lambda u: u.cpu), median(lambda u: u.memory),
                 usages[-1].stdout, usages[-1].stderr)

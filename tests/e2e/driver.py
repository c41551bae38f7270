"""Runs spent as a user would, and reads its tables."""

import csv
import io
import json
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from machine import Machine, Result, Word

Row = dict[str, Any]


class Table(list[Row]):
    """Rows as dictionaries. Numbers are numbers, and what is unavailable is None."""

    def where(self, **values: Any) -> "Table":
        return Table(row for row in self if all(row[column] == value for column, value in values.items()))

    def one(self, **values: Any) -> Row:
        rows = self.where(**values)
        assert len(rows) == 1, f"{len(rows)} rows have {values} in {self[:20]}"
        return rows[0]

    def total(self, column: str = "self_s") -> float:
        return float(sum(row[column] or 0 for row in self))

    def share(self, column: str = "self_s", **values: Any) -> float:
        """Of all self time if `column` is total_s, and otherwise of the column's sum. From 0 to 1."""
        return self.where(**values).total(column) / self.total("self_s" if column == "total_s" else column)


@dataclass
class Spent:
    """spent on one machine, in one folder, as one user. Keyword arguments go to Machine.run()."""

    machine: Machine
    host: Machine
    folder: Path
    plain: bool = False
    source: str | None = None

    @property
    def path(self) -> Path:
        return self.machine.spent

    def as_plain_user(self) -> "Spent":
        return replace(self, plain=True)

    def with_source(self, source: str | None) -> "Spent":
        return replace(self, source=source)

    def execute(self, *command: Word, status: int | None = 0, **options: Any) -> Result:
        """Runs any command. Fails unless it exits with `status`; None accepts any."""
        return self.machine.run(command, self.folder, self.plain, **options).expect(status, command)

    def shell(self, script: str, **options: Any) -> Result:
        """Runs a script in which $SPENT is spent."""
        return self.execute("sh", "-c", script, env={"SPENT": self.path, **options.pop("env", {})}, **options)

    def run(self, *arguments: Word, **options: Any) -> Result:
        return self.execute(self.path, *arguments, **options)

    def start(self, *arguments: Word, **options: Any) -> "subprocess.Popen[Any]":
        """Leaves spent running. Keyword arguments go to Popen. Not for guests."""
        return self.machine.start([self.path, *arguments], self.folder, self.plain, **options)

    def record(self, *command: Word, options: Sequence[Word] = (), under: Sequence[Word] = (),
               **run_options: Any) -> "Recording":
        """Records `command` with spent's `options`. `under` goes in front of spent, as `taskset 1` would."""
        path = self.folder / f"{len(list(self.folder.glob('*.spent')))}.spent"
        words = [*under, self.path, "record", "-o", path, *(["--source", self.source] if self.source else []), *options]
        result = self.execute(*words, *(["--", *command] if command else []), **run_options)
        return Recording(self.reader(), path, result)

    def reader(self) -> "Spent":
        """A guest's recordings are read on the host, which is quicker and shows that they stand alone."""
        return replace(self, machine=self.host, plain=False) if self.machine.is_guest else self

    def open(self, path: str | Path) -> "Recording":
        return Recording(self.reader(), self.folder / path, Result(0, b"", b""))

    def table(self, *arguments: Word) -> Table:
        return Table(json.loads(self.run(*arguments, "--format", "json").stdout))

    def csv(self, *arguments: Word) -> list[dict[str, str]]:
        text = self.run(*arguments, "--format", "csv").stdout
        return list(csv.DictReader(io.StringIO(text, newline=""), strict=True))


@dataclass
class Recording:
    spent: Spent
    path: Path
    result: Result  # stdout is the program's, and stderr ends with the summary.

    def run(self, *arguments: Word, **options: Any) -> Result:
        return self.spent.run(*arguments, self.path, **options)

    def table(self, *arguments: Word) -> Table:
        return self.spent.table(*arguments, self.path)

    def csv(self, *arguments: Word) -> list[dict[str, str]]:
        return self.spent.csv(*arguments, self.path)

    def report(self, *arguments: Word) -> Table:
        return self.table("report", *arguments)

    def stacks(self, *arguments: Word) -> list[tuple[list[str], int]]:
        """([process, root, ..., leaf], nanoseconds) for each line of the folded export."""
        lines = self.run("export", "--format", "folded", *arguments).stdout.splitlines()
        return [(frames.split(";"), int(weight)) for frames, weight in (line.rsplit(" ", 1) for line in lines)]

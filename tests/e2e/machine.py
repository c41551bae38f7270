"""Where a test's commands run: this machine, or a guest (see guest.py)."""

import os
import platform
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

NOBODY = 65534
Word = str | int | float | Path


@dataclass
class Result:
    status: int  # As in a shell: 128+N after signal N.
    stdout_bytes: bytes
    stderr_bytes: bytes

    @property
    def stdout(self) -> str:
        return self.stdout_bytes.decode(errors="replace")

    @property
    def stderr(self) -> str:
        return self.stderr_bytes.decode(errors="replace")

    def expect(self, status: int | None, command: object) -> "Result":
        assert status in (None, self.status), f"{command} exited {self.status}:\n{self.stdout[-2000:]}{self.stderr}"
        return self


class Machine:
    """The machine that runs pytest."""

    name = "host"
    is_guest = False
    architecture = platform.machine()
    compiler_prefix = ""
    is_root = os.geteuid() == 0

    def __init__(self, spent: Path) -> None:
        self.spent = spent

    def allow_perf_events(self) -> bool:
        """Whether a plain user may open perf events. Only a guest changes its settings to allow it."""
        return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2

    def start(self, command: Sequence[Word], cwd: Path, plain: bool = False, env: Mapping[str, Word] | None = None,
              **options: Any) -> "subprocess.Popen[Any]":
        assert not self.is_guest, "in a guest, start background work from a shell script"
        unwanted = ("COLUMNS", "NO_COLOR", "DEBUGINFOD_URLS", "SUDO_UID", "SUDO_GID", "SUDO_USER")
        environment = {name: value for name, value in os.environ.items() if name not in unwanted}
        if plain and self.is_root:
            options.update(user=NOBODY, group=NOBODY, extra_groups=[])
            environment.update(HOME="/nonexistent", PATH="/usr/local/bin:/usr/bin:/bin")
        environment.update({name: str(value) for name, value in (env or {}).items()})
        return subprocess.Popen([str(word) for word in command], cwd=cwd, env=environment, **options)

    def run(self, command: Sequence[Word], cwd: Path, plain: bool = False, env: Mapping[str, Word] | None = None,
            stdin: bytes = b"", timeout: float = 120, **options: Any) -> Result:
        pipe = subprocess.PIPE
        with self.start(command, cwd, plain, env, stdin=pipe, stdout=pipe, stderr=pipe, **options) as process:
            try:
                stdout, stderr = process.communicate(stdin, timeout)
            finally:
                process.kill()
        return Result(process.returncode if process.returncode >= 0 else 128 - process.returncode, stdout, stderr)

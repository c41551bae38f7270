"""Compiles the programs in tests/programs, once for each content and set of flags."""

import fcntl
import hashlib
import os
import stat
import subprocess
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROGRAMS = ROOT / "tests" / "programs"
COMPILERS = {".c": "gcc", ".cc": "g++", ".cpp": "g++", ".S": "gcc"}


def public_folder() -> Path:
    """A lasting folder that every user may read, as a checkout or a home folder may not be."""
    folder = Path(tempfile.gettempdir()) / f"spent-tests-{os.geteuid()}"
    folder.mkdir(exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.geteuid() or not stat.S_ISDIR(status.st_mode):
        raise PermissionError(f"{folder} belongs to someone else")
    folder.chmod(0o755)
    return folder


def find_source(name: str | Path) -> Path:
    candidates = [PROGRAMS / name] + [PROGRAMS / f"{name}{suffix}" for suffix in COMPILERS]
    for candidate in candidates:
        if candidate.is_file():
            return candidate
    raise FileNotFoundError(f"no program {name} in {PROGRAMS}")


def compile_program(name: str | Path, *flags: str | Path, cc: str | None = None, output: str | None = None,
                    prefix: str = "") -> Path:
    """Builds with `-O2 -g -pthread` and then `flags`. The result is shared: copy it before changing it."""
    source = find_source(name)
    command = [cc or prefix + COMPILERS[source.suffix], "-O2", "-g", "-pthread", f"-I{PROGRAMS}", str(source)]
    command += map(str, flags)
    key = hashlib.sha256(repr((command, output)).encode())
    for path in [*sorted(PROGRAMS.rglob("*.h")), *(PROGRAMS / word for word in command[1:])]:
        if os.path.isfile(path):
            key.update(path.read_bytes())

    folder = public_folder() / key.hexdigest()[:16]
    folder.mkdir(exist_ok=True)
    folder.chmod(0o755)
    built = folder / (output or source.stem)
    with open(folder / ".built", "a") as mark:
        fcntl.flock(mark, fcntl.LOCK_EX)
        if not os.fstat(mark.fileno()).st_size or not built.exists():
            subprocess.run([*command, "-o", built], cwd=PROGRAMS, check=True, umask=0o022)
            mark.write("built\n")
    return built

"""The reports that are kept with each recording in tests/fixtures. `fixtures.py SPENT [NAME...]` rewrites them."""

import csv
import io
import subprocess
import sys
from pathlib import Path

FOLDER = Path(__file__).resolve().parents[1] / "fixtures"
NAMES = sorted(path.name for path in FOLDER.iterdir() if path.is_dir())

# Only the columns that scripts rely on, so that a release may add others.
TABLES = {
    "report": "function,module,self_s,total_s,samples",
    "report --by thread": "pid,tid,thread,self_s",
    "report --by rank": "rank,self_s",
    "report --by task": "task,self_s",
    "report --weight blocked": "function,module,self_s",
    "processes": "pid,ppid,command,start_s,elapsed_s,self_s",
    "threads": "pid,tid,thread,running_s,runnable_s,blocked_s,switches",
    "waits": "function,reason,syscall,object,blocked_s,count",
    "locks": "lock,kind,instances,acquired,contended,wait_s,hold_s",
    "calls": "function,module,calls",
    "annotate leaf": "address,file,line,self_s",
}
EVENTS = ["page-faults"]


def table(spent, name, command):
    """The table's lines, in order of their text; or none if the command has nothing to show for this recording."""
    files = sorted((FOLDER / name).glob("*.spent"))
    result = subprocess.run([spent, *command.split(), "--format", "csv", *files], capture_output=True, text=True)
    assert result.returncode in (0, 1, 2), result.stderr
    reader = csv.DictReader(io.StringIO(result.stdout))
    columns = TABLES[command].split(",") + [event for event in EVENTS if event in (reader.fieldnames or [])]
    rows = sorted(",".join(row[column] for column in columns) for row in reader)
    return [",".join(columns), *rows] if any(row[0] not in ",[" for row in rows) else []


def expected(name):
    """Lines by command."""
    parts = [part.splitlines() for part in ("\n" + (FOLDER / name / "expected.txt").read_text()).split("\n$ spent ")]
    return {part[0]: part[1:] for part in parts[1:]}


if __name__ == "__main__":
    for fixture in sys.argv[2:] or NAMES:
        tables = {command: table(sys.argv[1], fixture, command) for command in TABLES}
        text = "".join("\n".join([f"$ spent {command}", *lines, ""]) for command, lines in tables.items() if lines)
        (FOLDER / fixture / "expected.txt").write_text(text)

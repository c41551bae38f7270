"""Checks that includes run one way between the folders of src, and that only the command line prints or exits."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

LAYERS = ["cli", "server", "formats", "query", "record", "collect", "symbols", "unwind", "profile", "arch", "base"]
# The agent runs inside the profiled program. It shares only headers with the recorder, and uses only the lowest layers.
ALLOWED = {layer: set(LAYERS[index:]) for index, layer in enumerate(LAYERS)} | {"agent": {"agent", "arch", "base"}}
ALLOWED["record"].add("agent")
ALLOWED["cli"].add("agent")
OUT_OF_MEMORY = Path("src/base/memory.c")

INCLUDE = re.compile(r'\s*#\s*include "([^"/]+)/')
PRINTS_OR_EXITS = re.compile(r'\b(printf|puts|perror|exit|errx?|warnx?)\(|[(,] ?std(out|err)[,)]')
NOT_CODE = re.compile(r'"(\\.|[^"\\])*"|/\*.*|^\s*\*[ /].*')


def faults(path: Path) -> Iterator[str]:
    layer = path.parts[1]
    if layer not in ALLOWED:
        yield f"{path}: {layer} is not a known layer"
        return
    for number, line in enumerate(path.read_text().splitlines(), 1):
        include = INCLUDE.match(line)
        if include and include[1] not in ALLOWED[layer]:
            yield f"{path}:{number}: {layer} may not include from {include[1]}"
        if layer != "cli" and path != OUT_OF_MEMORY and PRINTS_OR_EXITS.search(NOT_CODE.sub("", line)):
            yield f"{path}:{number}: only src/cli prints or exits"


if __name__ == "__main__":
    sys.exit("\n".join(fault for name in sys.argv[1:] for fault in faults(Path(name))) or None)

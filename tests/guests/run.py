"""Runs one command in a fresh guest. The programs that it names go in with it, and the files it writes come out."""

import argparse
import os
import shutil
import sys
import tempfile
from pathlib import Path

from compiler import ROOT, compile_program
from guest import KERNELS, Guest


def main() -> int:
    parser = argparse.ArgumentParser(prog="scripts/test-guests run", description=__doc__)
    parser.add_argument("--plain", action="store_true", help="run as nobody")
    parser.add_argument("--paranoid", type=int, metavar="N", help="set perf_event_paranoid")
    parser.add_argument("--module", action="append", default=[], metavar="FILE.c", help="load this kernel module")
    parser.add_argument("--program", action="append", default=[], metavar="'NAME [FLAGS]'",
                        help="compile tests/programs/NAME, and put it in the working folder")
    parser.add_argument("guest", help=f"{', '.join(KERNELS)}; then optionally -nmi, and -icount")
    parser.add_argument("script", help="for sh, in which spent is on the PATH")
    arguments = parser.parse_args()

    guest = Guest(arguments.guest, Path(os.environ.get("SPENT", ROOT / "build" / "spent")))
    guest.paranoid = arguments.paranoid
    folder = Path(tempfile.mkdtemp(prefix="spent-run-"))
    for program in arguments.program:
        shutil.copy(compile_program(*program.split(), prefix=guest.compiler_prefix), folder)
    for module in arguments.module:
        guest.load_module(Path(module).resolve())
    result = guest.run(["sh", "-c", arguments.script], folder, arguments.plain)
    guest.close()
    print(result.stdout, end="", flush=True)
    print(f"{result.stderr}{guest.console()}[its working folder is now in {folder}]", file=sys.stderr)
    return result.status


if __name__ == "__main__":
    sys.exit(main())

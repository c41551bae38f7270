"""Recording at scale: a build of thousands of processes, and a long run of a busy server."""

import os
import re
import subprocess
import time

from harness import Bench, Command
from recording import PERF, spent

MAKEFILE = """.PHONY: all
all: $(addsuffix .o,$(shell seq {count}))
%.o:
\techo 'int f$*(int x) {{ return x * $*; }}' | gcc -O2 -xc -c -o /dev/null -
"""


def build(bench: Bench) -> None:
    for count in (50, 500):
        (bench.folder / "Makefile").write_text(MAKEFILE.format(count=count))
        make: Command = ["make", "-s", "-j2"]
        perf = " ".join(map(str, [*PERF, "-F", 1000, "--call-graph", "dwarf", *make]))
        bare, ours, theirs = bench.race(make, [*spent(bench), *make],
                                        ["sh", "-c", f"{perf} && perf report --stdio --no-inline"], runs=3)
        processes = len(bench.run([bench.spent, "processes", "--format", "csv", "bench.spent"]).stdout.splitlines()) - 1
        bench.compare(f"`make -j2`, {processes:,} forks and execs, {bare.elapsed:.1f} s: CPU added, to the summary",
                      ours.cpu - bare.cpu, "`perf record --call-graph dwarf` and `perf report`", theirs.cpu - bare.cpu,
                      "s", "2x")


def resident_bytes(pid: int) -> int:
    with open(f"/proc/{pid}/status") as status:
        found = re.search(r"RssAnon:\s+(\d+)", status.read())
    return int(found[1]) * 1024 if found else 0


def server(bench: Bench) -> None:
    """SERVER_SECONDS sets the length."""
    seconds = int(os.environ.get("SERVER_SECONDS", 20))
    command = [*spent(bench), bench.program("echo_server"), seconds]
    with subprocess.Popen(list(map(str, command)), cwd=bench.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as recorder:
        sizes = []
        for part in (0.2, 0.75):
            time.sleep(seconds * part)
            sizes.append(resident_bytes(recorder.pid))
        requests, summary = recorder.communicate()
    what = f"A threaded server, {seconds} s at {int(requests) / seconds:,.0f} requests a second"
    bench.report(f"{what}: the recorder's heap a fifth of the way in", sizes[0], "B")
    bench.report(f"{what}: and near the end", sizes[1], "B", "flat")
    bench.report(f"{what}: the file", (bench.folder / "bench.spent").stat().st_size, "B")
    bench.note("The server's recording lost " + ("records." if re.search("lost|dropped", summary) else "nothing."))


def run(bench: Bench) -> None:
    if "SERVER_SECONDS" not in os.environ:
        build(bench)
    server(bench)

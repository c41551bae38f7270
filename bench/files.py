"""Importing perf.data, merging MPI ranks, and exporting."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from harness import Bench, Command, figure

SOURCE = """#include <regex>
bool matches(const std::string &text) { return std::regex_search(text, std::regex("(a|b)+c")); }
"""


def import_perf_data(bench: Bench, frequency: int) -> None:
    bench.run(["perf", "record", "-q", "--no-bpf-event", "-N", "-F", frequency, "--call-graph", "dwarf,65528",
               "-m", "64M", "-o", "perf.data", "clang++", "-O2", "-c", "regex.cc"])
    size = figure((bench.folder / "perf.data").stat().st_size, "B")
    ours: Command = ["sh", "-c", '"$0" import -q -o perf.spent perf.data && "$0" report perf.spent', bench.spent]
    peers: dict[str, Command] = {}
    peers["perf report --no-inline"] = ["perf", "report", "--stdio", "--no-inline", "-i", "perf.data"]
    if shutil.which("samply"):
        peers["samply import, which finds no names"] = ["samply", "import", "-s", "-o", "out.json", "perf.data"]
    both, *theirs = bench.race(ours, *peers.values(), runs=3)
    for peer, usage, target in zip(peers, theirs, ("5x", "2x")):
        bench.compare(f"Import and report of clang's DWARF stacks at {frequency} Hz ({size})", both.elapsed, peer,
                      usage.elapsed, "s", target=target)


def read_synthetic(bench: Bench) -> None:
    bench.run(["cmake", "--build", bench.spent.parent, "--target", "synthesize"])
    synthesize = bench.spent.parent / "tests" / "synthesize"
    files = [f"solver.{rank}.spent" for rank in range(1000)]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda rank: bench.run([synthesize, files[rank], 10000, 4, rank]), range(len(files))))
    merged, = bench.race([bench.spent, "report", "--by", "rank", *files], runs=3)
    bench.report("Merge and report of 1,000 ranks, with 10,000 samples each", merged.elapsed, "s", target="under 5 s")

    bench.run([synthesize, "large.spent", 1000000, 100])
    for form in ("folded", "svg", "pprof", "firefox", "callgrind"):
        usage = bench.run([bench.spent, "export", "--format", form, "-o", "/dev/null", "large.spent"])
        bench.report(f"Export of a million samples as {form}", usage.elapsed, "s")


def run(bench: Bench) -> None:
    (bench.folder / "regex.cc").write_text(SOURCE)
    for frequency in (999, 4000):  # The second is perf's default.
        import_perf_data(bench, frequency)
    if not shutil.which("samply"):
        bench.note("samply is not installed, so it was left out. conda-forge has it.")
    read_synthetic(bench)

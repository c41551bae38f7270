"""Importing perf.data, merging MPI ranks, and exporting."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from harness import Bench

SOURCE = """#include <regex>
bool matches(const std::string &text) { return std::regex_search(text, std::regex("(a|b)+c")); }
"""


def import_perf_data(bench: Bench) -> None:
    (bench.folder / "regex.cc").write_text(SOURCE)
    bench.run(["perf", "record", "-q", "--no-bpf-event", "-N", "-F", 999, "--call-graph", "dwarf,65528", "-m", "16M",
               "clang++", "-O2", "-c", "regex.cc"])
    ours = ["sh", "-c", '"$0" import -q -o perf.spent perf.data && "$0" report perf.spent', bench.spent]
    both, perf = bench.race(ours, ["perf", "report", "--stdio", "--no-inline"], runs=3)
    bench.compare("Import and report of a DWARF recording of clang", both.elapsed, "perf report --no-inline",
                  perf.elapsed, "s", target="5x")
    if not shutil.which("samply"):
        bench.note("samply is not installed, so it was left out. conda-forge has it.")
        return
    samply = ["samply", "import", "--save-only", "-o", "samply.json.gz", "perf.data"]
    both, bare, named = bench.race(ours, samply, [*samply, "--unstable-presymbolicate"], runs=3)
    bench.compare("The same", both.elapsed, "samply import, with no names", bare.elapsed, "s", target="2x")
    bench.compare("The same", both.elapsed, "samply import, with names", named.elapsed, "s")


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
    import_perf_data(bench)
    read_synthetic(bench)

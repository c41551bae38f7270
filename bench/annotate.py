"""Annotating a function of a large C++ library."""

import csv
import io

from harness import Bench

WORK = "#include <regex>\nbool f(const char *s) { return std::regex_match(s, std::regex(\"(a|b)*c\")); }\n"


def run(bench: Bench) -> None:
    (bench.folder / "work.cc").write_text(WORK)
    compile_work = ["clang++", "-O2", "-c", "work.cc"]
    bench.run([bench.spent, "-q", "-o", "clang.spent", "--", *compile_work])
    bench.run(["perf", "record", "-q", "-N", "--no-bpf-event", "-F", 1000, "-o", "perf.data", "--", *compile_work])

    # The hottest function of LLVM that both tools have named. perf leaves out the parameters.
    report = bench.run([bench.spent, "report", "--no-inline", "--format", "csv", "clang.spent"]).stdout
    theirs = bench.run(["perf", "report", "--stdio", "--sort", "symbol"]).stdout
    symbols = {line.partition("[.] ")[2].split("  ")[0].strip() for line in theirs.splitlines()}
    function = next(row["function"] for row in csv.DictReader(io.StringIO(report))
                    if row["module"].startswith("libLLVM") and "+0x" not in row["function"]
                    and row["function"].partition("(")[0] in symbols)

    ours, perf = bench.race([bench.spent, "annotate", function, "clang.spent"],
                            ["perf", "annotate", "--stdio", "--symbol", function.partition("(")[0]])
    assert "Assembly" in ours.stdout and "Disassembly" in perf.stdout
    bench.compare("`annotate`, a function of libLLVM", ours.elapsed, "perf annotate --stdio", perf.elapsed, "s",
                  target="5x")
    bench.note(f"The function is `{function}`.")

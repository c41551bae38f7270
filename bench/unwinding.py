"""Unwinding a stack of 60 different functions with warm caches, beside libgcc's unwinder on the same stack."""

from compiler import ROOT
from harness import Bench


def run(bench: Bench) -> None:
    bench.run(["cmake", "--build", ROOT / "build", "--target", "time_unwinder"])
    ours, theirs = (float(word) * 1e-9 for word in bench.run([ROOT / "build/tests/time_unwinder"]).stdout.split())
    bench.compare("Time for each frame", ours, "libgcc", theirs, "s", target="15 ns")

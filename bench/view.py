"""`spent view` on a synthetic recording of 10 million samples and 1,000 threads, in headless Chromium at 1920x1080."""

import json

from compiler import ROOT
from harness import Bench

VIEWS = {"functions": "functions, with callers and callees", "flame": "flame graph", "summary": "summary"}


def run(bench: Bench) -> None:
    recording = bench.folder / "large.spent"
    bench.run(["bash", "-c", 'source "$0" && install_page_tools', ROOT / "scripts" / "lib" / "common.sh"])
    bench.run(["cmake", "--build", bench.spent.parent, "--target", "synthesize"])
    bench.run([bench.spent.parent / "tests" / "synthesize", recording, 10_000_000, 1000])
    measure = ["node", str(ROOT / "ui" / "tests" / "measure.js"), str(recording)]
    figures = json.loads(bench.run(measure, env={"SPENT": str(bench.spent)}).stdout)

    bench.report("From the command to the first view", figures["shown"], "s", target="1 s")
    bench.report("Of that, reading and weighing the recording", figures["loaded"], "s")
    for view, title in VIEWS.items():
        median, slowest = figures["ranges"][view]
        bench.report(f"Selecting a range: {title}", median, "s", target="100 ms")
        bench.report("The slowest of those", slowest, "s")
    bench.report("A frame while panning and zooming, median", figures["frames"][0], "s", target="16.7 ms")
    bench.report("The same, 95th percentile", figures["frames"][1], "s")
    bench.report("The server's peak memory", figures["memory"], "B", target="1 GB")
    bench.note("The browser is already running, and draws without a GPU. Ranges cover 10% to 90% of the run, and are "
               "timed until the page holds the new figures.")

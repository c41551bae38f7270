"""What --calls and --timed add to a call, beside uftrace, and how long patching takes."""

import json

from harness import Bench

FUNCTIONS = 50_000


def seconds_a_call(bench: Bench, prefix: list[str], calls: int) -> float:
    """The program's own CPU time, by its own clock. The least of three runs is the one least disturbed."""
    program = bench.program("called")
    return min(float(bench.run([*prefix, program, "cost", calls]).stdout) for _ in range(3))


def shares(bench: Bench, *options: str) -> list[float]:
    """Of the time outside the probes, in a program with one tiny function that is called 50 million times."""
    program = bench.program("called")
    bench.run([bench.spent, "-q", "-o", "shares.spent", "-F", 10_000, *options, program, "shares", 1000])
    rows = json.loads(bench.run([bench.spent, "report", "--format", "json", "shares.spent"]).stdout)
    times = {row["function"]: row["self_s"] for row in rows}
    own = [times.get(name, 0.0) for name in ("tiny", "many_calls", "medium", "large")]
    return [100 * time / sum(own) for time in own]


def write_large_program(bench: Bench) -> str:
    """Functions of about 400 bytes each, as in a large C++ program. They are in assembly, which is quick to build."""
    (bench.folder / "body.c").write_text("""
        int other(int);
        int BODY(int *items, int count) {
            int sum = 0;
            for (int i = 0; i < count; i++)
                for (int j = 0; j < items[i]; j++)
                    switch (other(items[j] + i) % 7) {
                    case 0: sum += other(sum) * other(j); break;
                    case 1: sum -= other(i * j) / (items[i] | 1); break;
                    case 2: items[j] = other(items[j] ^ sum) % 11; break;
                    default: sum ^= other(other(count - j) + other(count - i));
                    }
            return sum;
        }""")
    body = bench.run(["gcc", "-O2", "-S", "-o", "-", "body.c"]).stdout
    body = body[body.index("\t.p2align"):body.index("\t.ident")].replace("BODY", "f\\@").replace(".L", ".L\\@_")
    (bench.folder / "many.s").write_text(f".macro function\n{body}.endm\n.text\n.rept {FUNCTIONS}\nfunction\n.endr\n"
                                         '.section .note.GNU-stack, ""\n')
    (bench.folder / "main.c").write_text("int other(int x) { return x; }\nint main(void) { return 0; }\n")
    bench.run(["gcc", "-O2", "main.c", "many.s", "-o", "many"])
    return "./many"


def run(bench: Bench) -> None:
    spent = [str(bench.spent), "-q", "-o", "calls.spent"]
    uftrace = ["uftrace", "record", "-d", "trace", "--no-libcall", "-P", "."]
    plain = seconds_a_call(bench, spent, 100_000_000)
    theirs = seconds_a_call(bench, uftrace, 4_000_000) - plain
    trace_size = sum(path.stat().st_size for path in (bench.folder / "trace").iterdir())
    for option, calls, target in [("--calls", 100_000_000, "6 ns"), ("--timed", 20_000_000, "35 ns")]:
        ours = seconds_a_call(bench, [*spent, option], calls) - plain
        bench.compare(f"Added to a call by {option}", ours * 1e9, "uftrace", theirs * 1e9, "ns", target=target)

    recording = bench.folder / "calls.spent"
    seconds_a_call(bench, [*spent, "--timed"], 4_000_000)
    bench.compare("File for 4 million timed calls", recording.stat().st_size, "uftrace", trace_size, "B")
    for calls in (4_000_000, 400_000_000):
        bench.run([*spent, "--calls", bench.program("called"), "cost", calls])
        bench.report(f"File for {calls // 1_000_000} million counted calls", recording.stat().st_size, "B")

    bench.note("A file grows with the run's samples, not with its calls.")

    shift = max(abs(after - before) for after, before in zip(shares(bench, "--calls"), shares(bench)))
    bench.report("Largest shift of a function's share under --calls", shift, "points", target="3 points")

    many = write_large_program(bench)
    counted, traced = bench.race([*spent, "--calls", many], [*uftrace, many], runs=3)
    size = (bench.folder / many).stat().st_size / 1e6
    bench.compare(f"A whole run that patches {FUNCTIONS:,} functions ({size:.0f} MB)", counted.elapsed, "uftrace",
                  traced.elapsed, "s", target="1 s")
    bench.note(bench.run([bench.spent, "calls", "--skipped", recording]).stdout.splitlines()[-1])

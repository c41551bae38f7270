"""`spent annotate` puts the time on the right lines, and shows only source that it can stand behind."""

import os
import re
import shutil
import subprocess

import pytest
from compiler import PROGRAMS

SOURCE = (PROGRAMS / "two_loops.c").read_bytes()
HOT_LINE = 1 + SOURCE[:SOURCE.index(b"/* three quarters")].count(b"\n")


def nanoseconds(rows):
    return sum(int(row["self_s"].replace(".", "")) for row in rows)


@pytest.fixture
def record_source(spent, tmp_path):
    """Builds and records two_loops.c, or a changed copy, from the folder "é src"."""
    def record(text=SOURCE, name="prog.c"):
        source = tmp_path / "é src" / name
        source.parent.mkdir()
        source.write_bytes(text)
        subprocess.run(["gcc", "-O2", "-g", f"-I{PROGRAMS}", "-xc", source, "-o", tmp_path / "prog"], check=True)
        return spent.record("./prog"), source
    return record


@pytest.mark.guest("arm64-icount")
def test_instructions_have_lines_loops_and_named_calls(spent, program):
    recording = spent.record(program("two_loops"))
    rows = recording.table("annotate", "two_loops")
    assert list(rows[0])[:5] == ["address", "file", "line", "instruction", "self_s"]
    assert rows.share(line=HOT_LINE) == pytest.approx(0.75, abs=0.06)
    assert rows.share(line=HOT_LINE + 1) == pytest.approx(0.25, abs=0.06)
    assert rows.share(loop_depth=2) > 0.95 and rows[0]["loop_depth"] == 0
    assert any(re.fullmatch("(call|bl) thread_ms", row["instruction"]) for row in rows)
    jumped_to = {label for row in rows for label in re.findall(r"\.L\d+", row["instruction"])}
    assert jumped_to and jumped_to == {row["label"] for row in rows if row["label"]}


@pytest.mark.parametrize("options", [[], ["--time", "0.05:0.3"], ["--focus", "main"]])
def test_instructions_add_up_to_their_function(spent, program, options):
    recording = spent.record(program("variants", "-O3", "-fno-builtin"))
    functions = [row for row in recording.csv("report", "--no-inline", *options) if nanoseconds([row])
                 and ".so" not in row["module"]]
    for row in functions[:12]:
        rows = recording.csv("annotate", f"{row['function']}@{row['module']}", *options)
        assert nanoseconds(rows) == nanoseconds([row]), row


def test_the_code_outlives_the_program(record_source, tmp_path):
    recording, _ = record_source()
    listing = subprocess.run(["objdump", "--disassemble=two_loops", "--no-show-raw-insn", tmp_path / "prog"],
                             check=True, capture_output=True, text=True).stdout
    (tmp_path / "prog").unlink()
    addresses = [int(row["address"], 16) for row in recording.csv("annotate", "two_loops")]
    assert addresses == [int(address, 16) for address in re.findall(r"^ +(\w+):\t", listing, re.MULTILINE)]


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="x86-64 has two syntaxes")
def test_syntaxes_and_avx_512(record_source):
    never_run = b'if (thread_ms() < 0) __asm__ volatile("vaddps %zmm1, %zmm2, %zmm3{%k1}"); BUSY_FOR(100)'
    recording, _ = record_source(SOURCE.replace(b"BUSY_FOR(100)", never_run))
    assert "vaddps zmm3 {k1}, zmm2, zmm1" in recording.run("annotate", "two_loops", "--all").stdout
    assert "%zmm1, %zmm2, %zmm3" in recording.run("annotate", "two_loops", "--all", "--syntax", "att").stdout


def test_awkward_source_lines_up(record_source):
    text = SOURCE.replace(b"\n", b"\r\n").replace(b"    BUSY", b"\tBUSY").replace(b"quarters */", b"caf\xe9 \x1b[2J */")
    output = record_source(text)[0].run("annotate", "two_loops").stdout_bytes.decode()
    assert re.search(rf"\d% .* {HOT_LINE} {{10}}BUSY_FOR\(300\); /\* three caf\ufffd", output)
    assert not set("\r\t\x1b") & set(output)
    assert output.index("Hottest lines") < output.index("Assembly") < output.index("skid")


def test_changed_source_is_flagged(record_source):
    recording, source = record_source()
    assert "changed" not in recording.run("annotate", "two_loops").stdout
    source.write_bytes(b"/* a new first line */\n" + SOURCE)
    output = recording.run("annotate", "two_loops").stdout
    assert "has changed since the recording" in output and f"{HOT_LINE}? " in output


def test_source_that_is_newer_than_the_program_is_flagged(spent, record_source, tmp_path):
    _, source = record_source()
    os.utime(tmp_path / "prog", (1, 1))
    assert "changed after the program was built" in spent.record("./prog").run("annotate", "two_loops").stdout


def test_moved_source_is_found(record_source, tmp_path):
    recording, source = record_source()
    shutil.move(source.parent, tmp_path / "moved")
    assert "was not found" in recording.run("annotate", "two_loops").stdout
    for options in (["--source-dir", "moved"], ["--source-map", f"{source.parent}=moved"]):
        output = recording.run("annotate", "two_loops", *options).stdout
        assert "three quarters" in output and "may not match" not in output


@pytest.mark.parametrize("name, link", [("id_rsa", False), (".hidden.c", False), ("prog.c", True)])
def test_a_recording_cannot_show_other_files(record_source, tmp_path, name, link):
    recording, source = record_source(name=name)
    (tmp_path / "private").write_text("top secret\n" * 20)
    source.unlink()
    (os.symlink if link else shutil.copy)(tmp_path / "private", source)
    output = recording.run("annotate", "two_loops").stdout
    assert "top secret" not in output and "is not shown" in output


def test_an_inlined_function_shows_its_places(spent, program):
    recording = spent.record(program("inlined"))
    place = recording.table("annotate", "inner").one(function="holder")
    assert "the call" in (PROGRAMS / "inlined.c").read_text().splitlines()[place["line"] - 1]
    source = recording.run("annotate", "holder", "--show", "source").stdout.partition("inlined.c\n")[2]
    assert source.index("the call") < source.index(" in middle") < source.index(" in inner")


def test_ambiguous_and_unknown_names(spent, program):
    recording = spent.record(program("cxx_names"))
    complaint = recording.run("annotate", "draw", status=1).stderr
    assert "draw(int)" in complaint and "draw(double)" in complaint and "draw@1" in complaint
    titles = {recording.run("annotate", f"draw@{choice}").stdout.splitlines()[0] for choice in (1, 2)}
    assert titles == {"shapes::Circle::draw(int)", "shapes::Circle::draw(double)"}
    assert "did you mean 'main'" in recording.run("annotate", "mian", status=1).stderr

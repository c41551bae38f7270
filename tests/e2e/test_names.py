"""Every kind of file gives the right names, and no file gives wrong ones."""

import http.server
import os
import re
import shutil
import socket
import subprocess
import threading
from pathlib import Path

import pytest
from compiler import PROGRAMS

HOT_LINE = 1 + [i for i, line in enumerate((PROGRAMS / "inlined.c").open()) if "the hot line" in line][0]
SAMPLING = pytest.mark.sources("bpf", "perf")


def tool(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options).stdout


def copy(built, folder, name=None):
    folder.mkdir(parents=True, exist_ok=True)
    return Path(shutil.copy(built, folder / (name or built.name)))


def split_debug_info(binary, debug):
    debug.parent.mkdir(parents=True, exist_ok=True)
    tool("objcopy", "--only-keep-debug", binary, debug)
    tool("strip", binary)


def build_id(binary):
    return re.search(r"Build ID: (\w+)", tool("readelf", "-n", binary))[1]


def holder_samples(recording):
    """By function, with inlined ones folded in. Start-up and the kernel vary, so tests count samples."""
    counts = {}
    for row in recording.report("--no-inline"):
        counts[row["function"]] = counts.get(row["function"], 0) + row["samples"]
    return counts


def nameless_samples(counts):
    return sum(samples for name, samples in counts.items() if name.startswith("variants+0x"))


def assert_hot(recording, *names):
    counts = holder_samples(recording)
    assert all(counts.get(name, 0) >= 10 for name in names), counts


def assert_fully_named(recording, *options):
    frames, _ = max(recording.stacks(*options), key=lambda stack: stack[1])
    assert frames[-4:] == ["main", "holder", "middle", "inner"]
    assert "[truncated]" not in frames
    lines = [row for row in recording.report("--by", "line", *options) if row["line"]]
    assert (lines[0]["file"], lines[0]["line"]) == (str(PROGRAMS / "inlined.c"), HOT_LINE)


@pytest.mark.parametrize("flags", [
    "-pie", "-no-pie", "-static", "-static-pie", "-fuse-ld=gold", "-fuse-ld=lld", "-fuse-ld=mold",
    "-Wl,-z,noseparate-code", "-Wl,-z,max-page-size=0x200000", "-no-pie -Wl,-Ttext-segment=0x7000000",
    "-gdwarf-4", "-gz=zlib", "-gz=zlib-gnu", "-Wl,--compress-debug-sections=zstd", "-flto", "-Wl,--build-id=none",
    "-gsplit-dwarf", "-gsplit-dwarf -gdwarf-4",
])
def test_every_kind_of_build_has_the_same_names(spent, program, flags):
    assert_fully_named(spent.record(program("inlined", *flags.split())))


@pytest.mark.guest("arm64-icount")
@pytest.mark.sources()
def test_names_through_every_source(spent, program):
    assert_fully_named(spent.record(program("inlined"), 200))


@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_discarded_code_lends_no_lines(spent, program, linker):
    binary = program("discarded", "-ffunction-sections", "-Wl,--gc-sections", f"-fuse-ld={linker}")
    rows = spent.record(binary).table("annotate", "holder")
    assert {Path(row["file"]).name for row in rows} == {"inlined.c"}


def test_started_through_the_loader(spent, program):
    binary = program("inlined")
    assert_fully_named(spent.record(re.search(r"interpreter: (.*)]", tool("readelf", "-l", binary))[1], binary))


@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5", "-gsplit-dwarf"])
def test_clang_and_gcc_objects_both_have_lines(spent, tmp_path, flags):
    for compiler, entry in (("clang", "first"), ("gcc", "second")):
        tool(compiler, "-O2", "-g", flags, "-fsplit-dwarf-inlining" if compiler == "clang" else "-g",
             f"-DENTRY={entry}", f"-DHOLDER={entry}_holder", "-c", PROGRAMS / "inlined.c", "-o", f"{entry}.o",
             cwd=tmp_path)
    tool("gcc", PROGRAMS / "two_entries.c", "first.o", "second.o", "-o", "mixed", cwd=tmp_path)
    recording = spent.record("./mixed")
    for entry in ("first", "second"):
        assert [entry, f"{entry}_holder", "middle", "inner"] in [frames[-4:] for frames, _ in recording.stacks()]
        assert recording.report("--by", "line", "--focus", f"{entry}_holder")[0]["line"] == HOT_LINE


def test_a_static_function_in_a_stripped_library_goes_by_its_address(spent, program, tmp_path):
    built = program("inlined", "-shared", "-fPIC", "-DENTRY=entry", "-fno-toplevel-reorder", output="libhot.so")
    address = int(re.search(r"(\w+) t holder", tool("nm", built))[1], 16)
    tool("strip", copy(built, tmp_path))
    recording = spent.record(program("load_in_turn"), "./libhot.so")
    assert_hot(recording, f"libhot.so+{address:#x}")
    assert holder_samples(recording).get("entry", 0) < 5


@pytest.mark.parametrize("place", ["prog.debug", ".debug/prog.debug"])
@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_debug_link(spent, program, tmp_path, place, identity):
    binary = copy(program("inlined", f"-Wl,--build-id={identity}"), tmp_path, "prog")
    split_debug_info(binary, tmp_path / place)
    tool("objcopy", f"--add-gnu-debuglink={tmp_path / place}", binary)
    assert_fully_named(spent.record(binary))

    tool("objcopy", "--only-keep-debug", program("inlined", f"-Wl,--build-id={identity}", "-DHOLDER=wrong"),
         tmp_path / place)
    recording = spent.record(binary)
    assert not {"holder", "wrong"} & set(holder_samples(recording))
    assert place in "".join(recording.result.stderr.split())


@pytest.fixture
def stripped(program, tmp_path):
    """A stripped program, whose debug info is in a build-id tree under debug/."""
    binary = copy(program("inlined"), tmp_path, "prog")
    identity = build_id(binary)
    split_debug_info(binary, tmp_path / "debug" / ".build-id" / identity[:2] / f"{identity[2:]}.debug")
    return binary


def test_build_id_tree(spent, stripped):
    assert_fully_named(spent.record(stripped, options=["--debug-dir", "debug"]))


def test_a_debug_link_to_a_fifo_does_not_hang(spent, program, tmp_path):
    binary = copy(program("inlined"), tmp_path, "prog")
    split_debug_info(binary, tmp_path / "prog.debug")
    tool("objcopy", f"--add-gnu-debuglink={tmp_path / 'prog.debug'}", binary)
    (tmp_path / "prog.debug").unlink()
    os.mkfifo(tmp_path / "prog.debug")
    assert any(name.startswith("prog+0x") for name in holder_samples(spent.record(binary, timeout=30)))


def test_a_missing_dwo_file_is_named_and_lines_remain(spent, tmp_path):
    tool("gcc", "-O2", "-g", "-gsplit-dwarf", PROGRAMS / "inlined.c", "-o", "prog", cwd=tmp_path)
    dwo = next(tmp_path.glob("*.dwo"))
    dwo.unlink()
    os.mkfifo(dwo)
    recording = spent.record("./prog", timeout=30)
    assert_hot(recording, "holder")
    assert recording.report("--by", "line")[0]["line"] == HOT_LINE
    assert dwo.name in recording.result.stderr


def test_a_dwo_file_may_move_with_its_program_but_not_change(spent, tmp_path):
    for holder in ("holder", "wrong"):
        (tmp_path / "build").mkdir()
        tool("gcc", "-O2", "-g", "-gsplit-dwarf", f"-DHOLDER={holder}", PROGRAMS / "inlined.c", "-o", "prog",
             cwd=tmp_path / "build")
        (tmp_path / "build").rename(tmp_path / holder)
    assert_fully_named(spent.record("holder/prog"))
    shutil.copy(next((tmp_path / "wrong").glob("*.dwo")), tmp_path / "holder")
    assert "from the same build" in " ".join(spent.record("holder/prog").result.stderr.split())


def test_mini_debug_info(spent, program, tmp_path):
    binary = copy(program("inlined"), tmp_path, "prog")
    split_debug_info(binary, tmp_path / "mini")
    tool("strip", "--strip-debug", tmp_path / "mini")
    tool("xz", tmp_path / "mini")
    tool("objcopy", "--add-section", f".gnu_debugdata={tmp_path / 'mini.xz'}", binary)
    assert_hot(spent.record(binary), "holder")


def test_dwz(spent, program, tmp_path):
    binary, twin = copy(program("inlined"), tmp_path, "prog"), copy(program("inlined", "-DHOLDER=other"), tmp_path)
    tool("dwz", "-m", "common.debug", "-r", binary, twin, cwd=tmp_path)
    assert ".gnu_debugaltlink" in tool("readelf", "-SW", binary)
    assert_fully_named(spent.record(binary))


@SAMPLING
@pytest.mark.parametrize("identity", ["sha1", "none"])
@pytest.mark.parametrize("replace", ["rm prog; cp other prog", "cat other > prog"])
def test_a_replaced_program_keeps_its_own_names(spent, program, tmp_path, identity, replace):
    flag = f"-Wl,--build-id={identity}"
    copy(program("inlined", flag, "-DHOLDER=before"), tmp_path, "first")
    copy(program("inlined", flag, "-DHOLDER=afterwards"), tmp_path, "other")
    recording = spent.record("sh", "-c", f"cp first prog; ./prog 300; {replace}; ./prog 300; rm prog first other")
    counts = holder_samples(recording)
    assert counts["before"] > 100 and counts["afterwards"] > 100


@SAMPLING
def test_a_brief_program_never_takes_its_successors_names(spent, program, tmp_path):
    copy(program("inlined", "-Wl,--build-id=none", "-DHOLDER=before"), tmp_path, "prog")
    copy(program("inlined", "-Wl,--build-id=none", "-DHOLDER=never_ran"), tmp_path, "other").chmod(0o666)
    (tmp_path / "prog").chmod(0o777)
    recording = spent.record("sh", "-c", "sleep 0.1; ./prog 5; cat other > prog", options=["-F", 4000])
    counts = holder_samples(recording)
    assert "never_ran" not in counts and ("before" in counts or "replaced" in recording.result.stderr)


@SAMPLING
def test_a_program_that_is_deleted_as_it_starts(spent, program, tmp_path):
    copy(program("inlined"), tmp_path, "prog")
    assert_hot(spent.record("sh", "-c", "exec 3< prog; rm prog; /proc/self/fd/3 400"), "holder")


def test_a_large_program_that_is_truncated_does_no_harm(spent, program, tmp_path):
    binary = copy(program("inlined"), tmp_path, "prog")
    os.truncate(binary, 64 << 20)
    recording = spent.record("sh", "-c", "./prog 200; : > prog; sleep 0.2")
    assert "holder" in holder_samples(recording) or "overwritten" in recording.result.stderr


@pytest.mark.root
@pytest.mark.parametrize("identity", ["sha1", "none"])
def test_a_container_has_its_own_files(spent, program, tmp_path, identity):
    flag = f"-Wl,--build-id={identity}"
    copy(program("inlined", flag, "-DHOLDER=outside"), tmp_path / "place", "prog")
    inside = copy(program("inlined", flag, "-DHOLDER=inside"), tmp_path, "inside")
    script = f"mount -t tmpfs none place && cp {inside} place/prog && place/prog 300"
    recording = spent.record("unshare", "--mount", "--pid", "--fork", "sh", "-c", script)
    assert_hot(recording, "inside")
    assert "outside" not in holder_samples(recording)


@SAMPLING
def test_libraries_that_take_turns_at_one_address(spent, program):
    libraries = [program("inlined", "-shared", "-fPIC", "-DENTRY=entry", f"-DHOLDER={name}", output=f"lib{name}.so")
                 for name in ("one", "two")]
    recording = spent.record(program("load_in_turn"), *libraries)
    assert len(set(recording.result.stdout.split())) == 1
    report = recording.report("--no-inline")
    for name in ("one", "two"):
        assert report.one(function=name, module=f"lib{name}.so")["self_s"] == pytest.approx(0.12, abs=0.04)


@pytest.mark.guest_only("arm64-icount")
def test_arm64_stubs(spent, program):
    recording = spent.record(program("variants", "-O3", "-fno-builtin"))
    assert_hot(recording, "cloned", "chosen_variant", "sizeless", "toascii@plt")
    assert nameless_samples(holder_samples(recording)) < 5


@pytest.mark.parametrize("flags", ["-g", "-g0", "-fuse-ld=lld", "-fuse-ld=mold", "-fcf-protection -Wl,-z,ibtplt"])
def test_parts_clones_and_stubs(spent, program, flags):
    binary = program("variants", "-O3", "-fno-builtin", *flags.split())
    assert "cloned.constprop" in tool("nm", binary)
    recording = spent.record(binary, options=["-F", 4000])
    assert_hot(recording, "has_cold_part", "cloned", "chosen_variant", "sizeless")
    counts = holder_samples(recording)
    calls = [row["instruction"].split()[-1] for row in recording.table("annotate", "main")]
    assert "toascii@plt" in calls and nameless_samples(counts) < 5
    assert not [name for name in counts if re.search(r"\.(cold|constprop|isra)", name)]
    assert counts.get("dispatched", 0) < 5
    vdso = recording.report().where(module="[vdso]")
    assert "clock_gettime" in vdso[0]["function"]


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_names(spent, program, compiler):
    recording = spent.record(program("cxx_names", cc=compiler))
    names = [row["function"] for row in recording.report() if row["module"] == "cxx_names" and row["samples"] > 10]
    assert len(set(names)) == 8
    assert {"shapes::Circle::grow(int)", "shapes::Circle::draw(int)", "shapes::Circle::draw(double)",
            "shapes::Circle::operator,(shapes::Circle const&)"} < set(names)
    for pattern in (r"shapes::\(anonymous namespace\)::Hidden::work", r"main::.*operator\(\)", r'operator"" ?_quoted',
                    r"long_name<0, 1, 2, .*, 699>\(std::integer_sequence<int, 0, .*699>\)$"):
        assert any(re.match(pattern, name) for name in names), pattern
    assert set(names) < {row["function"] for row in recording.csv("report")}


@pytest.mark.skipif(not shutil.which("rustc"), reason="needs rustc")
@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_names(spent, tmp_path, flags):
    tool("rustc", "-O", "-g", *flags, PROGRAMS / "rust_names.rs", "-o", tmp_path / "prog")
    recording = spent.record("./prog", options=["-F", 4000])
    hot = [name for name, samples in holder_samples(recording).items() if samples > 10]
    assert len([name for name in hot if name.startswith("rust_names::generic")]) == 2
    assert "<rust_names::Wheel as rust_names::Turn>::turn" in hot
    assert recording.report().share("total_s", function="rust_names::spin") > 0.5


@pytest.mark.parametrize("linker_flags", ["", "-s -w"])
def test_go_names(spent, tmp_path, linker_flags):
    tool("go", "build", "-ldflags", linker_flags, "-o", tmp_path / "prog", PROGRAMS / "go_names.go")
    frames, _ = max(spent.record("./prog").stacks(), key=lambda stack: stack[1])
    assert frames[1:] == ["runtime.goexit", "runtime.main", "main.main", "main.(*wheel).turn"]


@pytest.mark.guest("amd64-6.1")
@pytest.mark.root
@pytest.mark.parametrize("source", ["bpf"], indirect=True)
def test_kernel_names(spent):
    recording = spent.record("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=500")
    report = recording.report()
    # Time with interrupts off may lead, and has no instruction.
    hottest = next(row["function"] for row in report.where(module="vmlinux") if not row["function"].startswith("["))
    rows = recording.csv("annotate", hottest)
    assert rows and all(int(row["address"], 16) < 1 << 32 for row in rows), "the kernel's place is a secret"
    assert report.share("total_s", function="vfs_read", module="vmlinux") > 0.3
    assert report.share(function="[unknown]") < 0.05


@pytest.mark.guest_only("amd64-6.1")
def test_a_kernel_module_has_its_own_rows(spent, machine):
    machine.load_module("masked.c")
    recording = spent.record("dd", "if=/dev/zero", "of=/proc/masked", "bs=1", "count=200")
    assert recording.report().share("total_s", function="masked_write", module="masked") > 0.3


@pytest.mark.guest_only("amd64-6.1")
def test_kernel_names_without_bpf(spent, machine):
    old, machine.paranoid = machine.paranoid, 1
    try:
        recording = spent.as_plain_user().record("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=500")
    finally:
        machine.paranoid = old
    assert recording.report().share("total_s", function="vfs_read", module="vmlinux") > 0.3


@pytest.mark.guest_only("amd64-6.1")
def test_hidden_kernel_symbols_give_one_row(spent):
    spent.shell("echo 2 > /proc/sys/kernel/kptr_restrict")
    try:
        report = spent.record("dd", "if=/dev/urandom", "of=/dev/null", "bs=64k", "count=500").report()
    finally:
        spent.shell("echo 0 > /proc/sys/kernel/kptr_restrict")
    assert report.share(function="[kernel]") > 0.5 and not report.where(module="vmlinux")


@pytest.fixture
def debuginfod(stripped, tmp_path):
    """The environment for a server that has the stripped program's debug file, and nothing else."""
    wanted, contents = f"/buildid/{build_id(stripped)}/debuginfo", next(tmp_path.rglob("*.debug")).read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == wanted else 404)
            self.end_headers()
            self.wfile.write(contents if self.path == wanted else b"")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server_environment(server.server_port, tmp_path)
        server.shutdown()


def server_environment(port, folder):
    return {"DEBUGINFOD_URLS": f"http://127.0.0.1:{port}", "DEBUGINFOD_CACHE_PATH": folder / "cache", "no_proxy": "*"}


def test_debuginfod(spent, stripped, debuginfod):
    assert_fully_named(spent.record(stripped, env=debuginfod))


def test_a_stalled_debuginfod_server_is_given_up(spent, stripped, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        recording = spent.record(stripped, env=server_environment(silent.getsockname()[1], tmp_path), timeout=40)
    assert "debuginfod" in recording.result.stderr
    assert any(name.startswith("prog+0x") for name in holder_samples(recording))


@pytest.mark.parametrize("way", ["tree", "unstripped", "sysroot", "debuginfod"])
def test_names_are_added_afterwards(spent, program, stripped, debuginfod, tmp_path, way):
    recording = spent.record(stripped)
    assert "holder" not in holder_samples(recording)
    total = recording.report().total()
    stripped.unlink()
    copy(program("inlined"), tmp_path / "build", "prog")
    copy(program("inlined"), tmp_path / "root" / tmp_path.relative_to("/"), "prog")
    options = {"tree": ["--debug-dir", "debug"], "unstripped": ["--debug-dir", "build"],
               "sysroot": ["--sysroot", "root"], "debuginfod": []}[way]
    if options:
        assert_fully_named(recording, *options)
    assert "added" in recording.run("names", *options, env=debuginfod if way == "debuginfod" else {}).stderr
    assert_fully_named(recording)
    assert recording.report().total() == pytest.approx(total, abs=1e-9)
    hottest = recording.table("annotate", "holder", "--sort", "self_s")[0]
    assert hottest["line"] == HOT_LINE and hottest["instruction"]
    assert "nothing to add" in recording.run("names", *options).stderr


def test_names_from_another_build_are_not_added(spent, program, stripped, tmp_path):
    recording = spent.record(stripped)
    copy(program("inlined", "-DHOLDER=wrong"), tmp_path / "build", "prog")
    assert "another build" in recording.run("names", "--debug-dir", "build").stderr
    assert "wrong" not in holder_samples(recording)

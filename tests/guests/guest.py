"""
A QEMU guest under software emulation, with no network. pytest stays on the host and sends it commands.

Files keep their paths. The working folder goes in before each command and comes back after it; files that the command
names go in too, with the shared libraries that they need.
"""

import io
import os
import re
import shlex
import shutil
import socket
import stat
import subprocess
import tarfile
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import images
from machine import Machine, Result, Word

KERNELS = ("amd64-6.1", "amd64-6.12", "arm64")
NAME = re.compile(f"({'|'.join(map(re.escape, KERNELS))})(-nmi)?(-icount)?")
SPENT = Path("/usr/local/bin/spent")
BOOT_SECONDS = 300
EXTRA_SECONDS = 60  # How much longer than on the host a command may take.
ACCOUNTS = {"etc/passwd": b"root:x:0:0::/root:/bin/sh\nnobody:x:65534:65534::/nonexistent:/bin/sh\n",
            "etc/group": b"root:x:0:\nnogroup:x:65534:\n"}


def cpio(files: Mapping[str, bytes], folders: Sequence[str]) -> bytes:
    entries = [(name, stat.S_IFDIR | (0o1777 if name == "tmp" else 0o755), b"") for name in folders]
    entries += [(name, stat.S_IFREG | 0o755, data) for name, data in files.items()]
    archive = b""
    for number, (name, mode, data) in enumerate([*entries, ("TRAILER!!!", 0, b"")]):
        fields = (number + 1, mode, 0, 0, 1, 0, len(data), 0, 0, 0, 0, len(name) + 1, 0)
        for part in (("070701" + "".join(f"{field:08x}" for field in fields) + name + "\0").encode(), data):
            archive += part + bytes(-len(part) % 4)
    return archive


def version_of(path: Path) -> tuple[int, int]:
    return path.stat().st_mtime_ns, path.stat().st_size


class Guest(Machine):
    """`name` is a kernel, then "-nmi" for arm64's pseudo-NMI, then "-icount" for one CPU that counts instructions."""

    is_guest = True
    is_root = True

    def __init__(self, name: str, host_spent: Path) -> None:
        super().__init__(SPENT)
        parts = NAME.fullmatch(name)
        if not parts:
            raise ValueError(f"no guest is called {name}; the kernels are {', '.join(KERNELS)}")
        self.name, self.kernel, self.nmi, self.icount = name, parts[1], bool(parts[2]), bool(parts[3])
        self.cpus = 1 if self.icount else 2
        arm64 = self.kernel == "arm64"
        self.architecture = "aarch64" if arm64 else "x86_64"
        self.compiler_prefix = "aarch64-linux-gnu-" if arm64 else ""
        self.root = images.arm64_sysroot() if arm64 else Path("/")
        self.sent: dict[Path, tuple[int, int]] = {}
        self.outgoing: dict[Path, Path] = {}  # The guest's path, and the host's.
        self.paranoid: int | None = None
        self.put(images.arm64_spent() if arm64 else host_spent, SPENT)
        self.put_library("libgcc_s.so.1")  # The C library loads it to cancel a thread.
        self.folder = tempfile.TemporaryDirectory(prefix="spent-guest-")
        self.boot()

    def qemu_command(self, folder: Path, channel: int) -> list[str]:
        arguments = "quiet panic=-1 mitigations=off "
        if self.kernel == "arm64":
            board = "-accel tcg -M virt,gic-version=3 -cpu max,pauth-impdef=on,sve=off -device virtio-serial-device"
            arguments += f"console=ttyAMA0 irqchip.gicv3_pseudo_nmi={self.nmi:d}"
        else:
            # With a thread for each CPU, QEMU 7.2 can run a stale breakpoint after the kernel has patched its own code.
            board = "-accel tcg,thread=single -M pc -cpu Nehalem -device virtio-serial-pci"
            arguments += "console=ttyS0 tsc=reliable no_timer_check cryptomgr.notests"
        return [f"qemu-system-{self.architecture}", "-nodefaults", "-nic", "none", "-display", "none",
                "-no-reboot", "-m", "1536", "-smp", str(self.cpus), *board.split(),
                *(["-icount", "shift=2"] if self.icount else []), "-serial", f"file:{folder}/console",
                "-chardev", f"socket,id=host,fd={channel}", "-device", "virtserialport,chardev=host",
                "-kernel", str(images.kernel(self.kernel) / "kernel"), "-initrd", f"{folder}/initrd",
                "-append", arguments]

    def boot(self) -> None:
        folder = Path(self.folder.name)
        files = {"init": (images.HERE / "init").read_bytes(), **ACCOUNTS,
                 "bin/busybox": images.busybox(self.kernel.split("-")[0]).read_bytes(),
                 **{f"modules/{path.name}": path.read_bytes() for path in images.kernel(self.kernel).glob("*.ko")}}
        (folder / "initrd").write_bytes(cpio(files, "bin dev etc modules proc run sys tmp".split()))
        self.socket, theirs = socket.socketpair()
        with theirs:
            command = ["setpriv", "--pdeathsig", "KILL", *self.qemu_command(folder, theirs.fileno())]
            self.qemu = subprocess.Popen(command, pass_fds=[theirs.fileno()], stdin=subprocess.DEVNULL)
        self.channel = self.socket.makefile("rb")
        self.exchange(b"", BOOT_SECONDS)

    def console(self) -> str:
        return (Path(self.folder.name) / "console").read_text(errors="replace")

    def is_running(self) -> bool:
        return self.qemu.poll() is None

    def close(self) -> None:
        self.qemu.kill()
        self.qemu.wait()
        self.channel.close()
        self.socket.close()

    def exchange(self, request: bytes, timeout: float) -> bytes:
        """With no request, waits for the guest's greeting."""
        self.socket.settimeout(timeout)
        try:
            self.socket.sendall(b"%d\n%b" % (len(request) // tarfile.RECORDSIZE, request) if request else b"")
            line = self.channel.readline()
            if not line:
                raise ConnectionError("it stopped")
            return self.channel.read(int(line)) if request else line
        except OSError as error:
            self.close()
            raise RuntimeError(f"{self.name} did not answer ({error}). Its console:\n{self.console()}") from None

    def put(self, path: Path, guest_path: Path | None = None) -> None:
        """Sends a file, and the libraries that it needs, with the next command."""
        guest_path = guest_path or path
        if self.sent.get(guest_path) == version_of(path):
            return
        self.sent[guest_path] = version_of(path)
        self.outgoing[guest_path] = path
        with open(path, "rb") as file:
            if file.read(4) != b"\x7fELF":
                return
        headers = subprocess.run(["readelf", "-dlW", path], capture_output=True, text=True).stdout
        for name in re.findall(r"(?:Shared library: \[|program interpreter: )(.*)\]", headers):
            self.put_library(name)

    def put_library(self, name: str) -> None:
        folders = [Path(base) / f"{self.architecture}-linux-gnu" for base in ("/lib", "/usr/lib")]
        for guest_path in (folder / name for folder in folders):
            for path in (self.root / guest_path.relative_to("/"), Path(name)):
                if path.is_absolute() and path.is_file():
                    return self.put(path, guest_path)

    def put_named_files(self, words: Sequence[str], cwd: Path) -> None:
        named = {Path(path) for word in words for path in [word, *re.findall(r"/[^\s'\";:|&()<>=,]+", word)]}
        for path in [*named, *cwd.rglob("*")]:
            if path.is_absolute() and path.parts[1:2] not in [("proc",), ("sys",), ("dev",), ("bin",), ("etc",)]:
                if path != SPENT and os.path.isfile(path):
                    self.put(path)

    def request(self, texts: Mapping[str, bytes]) -> bytes:
        data = io.BytesIO()
        with tarfile.open(fileobj=data, mode="w", format=tarfile.GNU_FORMAT) as archive:
            contents = {name: (0o644, text) for name, text in texts.items()}
            contents |= {str(name): (path.stat().st_mode, path.read_bytes()) for name, path in self.outgoing.items()}
            for name, (mode, content) in contents.items():
                member = tarfile.TarInfo(name.lstrip("/"))
                member.mode, member.size = mode, len(content)
                archive.addfile(member, io.BytesIO(content))
        self.outgoing.clear()
        return data.getvalue()

    def unpack(self, reply: bytes, cwd: Path) -> Iterator[tuple[str, bytes]]:
        """Updates the working folder, and yields the other files."""
        with tarfile.open(fileobj=io.BytesIO(reply)) as archive:
            for member in archive:
                file = archive.extractfile(member) if member.isfile() else None
                path = Path(os.path.normpath("/" + member.name))
                if file and not path.is_relative_to(cwd):
                    yield path.name, file.read()
                elif file and member.mtime:  # What the host sent is dated 0.
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(file.read())
                    path.chmod(member.mode & 0o777)
                    self.sent[path] = version_of(path)

    def run(self, command: Sequence[Word], cwd: Path, plain: bool = False, env: Mapping[str, Word] | None = None,
            stdin: bytes = b"", timeout: float = 120, **options: Any) -> Result:
        assert not options, f"a guest has no use for {options}"
        words = [str(word) for word in command]
        settings = [f"{name}={value}" for name, value in (env or {}).items()]
        self.put_named_files(words + settings, cwd)
        folder = shlex.quote(str(cwd))
        job = f"""
            mkdir -p {folder}; chmod 777 {folder}; cd {folder}
            echo {"$(cat /run/stock_paranoid)" if self.paranoid is None else self.paranoid} \\
                >/proc/sys/kernel/perf_event_paranoid
            rm -f /run/stdout /run/stderr
            {"su -p nobody" if plain else "sh"} /run/command </run/stdin >/run/stdout 2>/run/stderr
            echo $? >/run/status
            tar -cf /run/reply /run/status /run/stdout /run/stderr {folder} 2>/dev/null
        """
        line = shlex.join(["exec", "env", "SHELL=/bin/sh", *settings, *words])
        request = self.request({"/run/job": job.encode(), "/run/command": line.encode(), "/run/stdin": stdin})
        files = dict(self.unpack(self.exchange(request, timeout + EXTRA_SECONDS), cwd))
        return Result(int(files["status"]), files["stdout"], files["stderr"])

    def allow_perf_events(self) -> bool:
        self.paranoid = 2
        return True

    def load_module(self, source: str | Path) -> None:
        """Builds a C file, named from tests/guests, as a module and loads it. The arm64 kernel has only masked.c."""
        source = images.HERE / source
        if self.kernel == "arm64":
            assert source.name == "masked.c", "the arm64 kernel loads no modules"
            return
        with tempfile.TemporaryDirectory() as folder:
            module = shutil.copy(images.kernel_module(self.kernel, source), folder)
            command = ["sh", "-c", f"test -d /sys/module/{source.stem} || insmod {module}"]
            self.run(command, Path(folder)).expect(0, command)

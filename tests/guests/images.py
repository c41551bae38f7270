"""What the guests are made of. Each part comes from Debian's packages, is made once, and is cached."""

import fcntl
import hashlib
import lzma
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from compiler import ROOT

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "spent"
METAPACKAGES = {"amd64-6.1": "cloud-amd64", "amd64-6.12": "6.12-cloud-amd64"}
CHANNEL_MODULES = ["virtio_ring", "virtio", "virtio_pci_legacy_dev", "virtio_pci_modern_dev", "virtio_pci",
                   "virtio_console"]


def call(*command: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                          stdin=subprocess.DEVNULL, env={**os.environ, "LC_ALL": "C"})
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout[-4000:]}")
    return done.stdout


def cached(name: str, inputs: Iterable[str], make: Callable[[Path, Path], None]) -> Path:
    """The folder that make(folder, scratch) fills. It is made again only if the inputs change."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(list(inputs)).encode()).hexdigest()[:12]}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            print(f"Making {folder}", file=sys.stderr)
            with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
                made = Path(scratch) / "made"
                made.mkdir()
                make(made, Path(scratch))
                made.rename(folder)
    return folder


class Archive:
    """Debian's archive for one architecture. It keeps its own lists, installs nothing and needs no root."""

    def __init__(self, architecture: str, scratch: Path) -> None:
        self.folder = scratch / "apt"
        (self.folder / "lists" / "partial").mkdir(parents=True)
        (self.folder / "archives" / "partial").mkdir(parents=True)
        (self.folder / "status").touch()
        settings = {"APT::Architecture": architecture, "APT::Architectures": architecture, "Debug::NoLocking": 1,
                    "Dir::State::Lists": self.folder / "lists", "Dir::State::Status": self.folder / "status",
                    "Dir::Cache": self.folder, "APT::Install-Recommends": 0, "Acquire::Languages": "none"}
        self.options = [f"-o{name}={value}" for name, value in settings.items()]
        # A source that is not Debian's may fail. If a package is then missing, its download says so.
        subprocess.run(["apt-get", *self.options, "update"], capture_output=True)

    def dependencies(self, package: str) -> list[str]:
        return re.findall(r"Depends: (\S+)", call("apt-cache", *self.options, "depends", package))

    def unpack(self, packages: list[str], into: Path, with_dependencies: bool = False) -> None:
        verb = ["install", "--yes", "--download-only"] if with_dependencies else ["download"]
        call("apt-get", *self.options, *verb, *packages, cwd=self.folder / "archives")
        for package in (self.folder / "archives").glob("*.deb"):
            call("dpkg-deb", "--extract", package, into)
            package.unlink()


def debian_kernel(name: str) -> Path:
    """Holds `kernel`, the modules that the channel to the host needs, and the headers."""
    def make(folder: Path, scratch: Path) -> None:
        archive = Archive("amd64", scratch)
        archive.unpack(archive.dependencies(f"linux-image-{METAPACKAGES[name]}")[:1], scratch / "image")
        shutil.copy(next(scratch.glob("image/boot/vmlinuz-*")), folder / "kernel")
        for order, module in enumerate(CHANNEL_MODULES):
            for path in scratch.glob(f"image/**/{module}.ko*"):
                code = lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()
                (folder / f"{order}-{module}.ko").write_bytes(code)
        headers = archive.dependencies(f"linux-headers-{METAPACKAGES[name]}")[0]
        parts = [part for part in archive.dependencies(headers) if re.search("kbuild|common", part)]
        archive.unpack([headers, *parts], folder / "headers")

    return cached(name, CHANNEL_MODULES, make)


def arm64_kernel() -> Path:
    """Holds `kernel`. Debian's own arm64 kernels have no pseudo-NMI."""
    config, masked = (HERE / "arm64.config").read_text(), (HERE / "masked.c").read_text()

    def make(folder: Path, scratch: Path) -> None:
        Archive("amd64", scratch).unpack(["linux-source-6.12"], scratch)
        call("tar", "-xf", "usr/src/linux-source-6.12.tar.xz", "--exclude=*/drivers/gpu/drm/amd/include", cwd=scratch)
        tree = scratch / "linux-source-6.12"
        (tree / "kernel" / "masked.c").write_text(masked)
        with open(tree / "kernel" / "Makefile", "a") as makefile:
            makefile.write("obj-y += masked.o\n")
        kbuild = ["make", "-s", "ARCH=arm64", "CROSS_COMPILE=aarch64-linux-gnu-", "KCFLAGS=-fno-var-tracking"]
        call(*kbuild, "tinyconfig", cwd=tree)
        with open(tree / ".config", "a") as settings:
            settings.write(config)
        call(*kbuild, "olddefconfig", f"-j{os.cpu_count()}", cwd=tree)
        call(*kbuild, "Image", f"-j{os.cpu_count()}", cwd=tree)
        shutil.copy(tree / "arch/arm64/boot/Image", folder / "kernel")

    return cached("arm64", [config, masked], make)


def kernel(name: str) -> Path:
    return arm64_kernel() if name == "arm64" else debian_kernel(name)


def kernel_module(name: str, source: Path) -> Path:
    """Builds one C file against one of Debian's kernels."""
    def make(folder: Path, scratch: Path) -> None:
        headers = debian_kernel(name) / "headers" / "usr" / "src"
        shutil.copy(source, scratch)
        (scratch / "Kbuild").write_text(f"obj-m := {source.stem}.o\n")
        call("make", "-C", next(headers.glob("*-common")), f"O={next(headers.glob('*-amd64'))}", f"M={scratch}",
             "modules")
        shutil.copy(scratch / f"{source.stem}.ko", folder)

    return cached(f"{source.stem}-{name}", [debian_kernel(name).name, source.read_text()], make) / f"{source.stem}.ko"


def debian_file(package: str, architecture: str, path: str) -> Path:
    """One file of a package, which is not installed."""
    def make(folder: Path, scratch: Path) -> None:
        Archive(architecture, scratch).unpack([package], scratch)
        shutil.copy(scratch / path, folder)

    return cached(f"{package}-{architecture}", [path], make) / Path(path).name


def busybox(architecture: str) -> Path:
    return debian_file("busybox-static", architecture, "bin/busybox")


def arm64_sysroot() -> Path:
    lines = re.findall(r"^libraries: (.*)", (ROOT / "scripts" / "packages").read_text(), re.MULTILINE)
    packages = sorted(["libc6-dev", "libstdc++6", *" ".join(lines).split()])

    def make(folder: Path, scratch: Path) -> None:
        Archive("arm64", scratch).unpack(packages, folder, with_dependencies=True)
        for link in [path for path in folder.rglob("*") if path.is_symlink() and path.readlink().is_absolute()]:
            target = folder / link.readlink().relative_to("/")
            link.unlink()
            link.symlink_to(os.path.relpath(target, link.parent))

    return cached("sysroot-arm64", packages, make)


def arm64_spent() -> Path:
    """Brings the cross-build up to date."""
    build, sysroot = ROOT / "build-arm64", arm64_sysroot()
    settings = build / "CMakeCache.txt"
    if not (build / "build.ninja").exists() or str(sysroot) not in settings.read_text():
        shutil.rmtree(build, ignore_errors=True)
        call("cmake", "-S", ROOT, "-B", build, "-G", "Ninja", "--toolchain", ROOT / "cmake" / "arm64.toolchain",
             f"-DSYSROOT={sysroot}", "-DBUILD_TESTING=OFF")
    call("ninja", "-C", build, "spent")
    return build / "spent"

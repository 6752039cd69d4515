"""The Debian kernels that memwatch is tested on, and what each needs to boot."""

import lzma
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import archive

# In the order of loading. Each kernel has some of them built in, or does without.
MODULES = ("virtio virtio_ring virtio_pci_modern_dev virtio_pci_legacy_dev virtio_pci "
           "virtio_console virtio_blk netfs fscache 9pnet 9pnet_virtio 9p overlay").split()
MODULE_FOLDERS = ["drivers/virtio", "drivers/char", "drivers/block", "net/9p", "fs"]


@dataclass(frozen=True)
class Machine:
    architecture: str  # Debian's name for it
    qemu: str
    console: str


X86_64 = Machine("amd64", "qemu-system-x86_64 -cpu qemu64", "ttyS0")
ARM64 = Machine("arm64", "qemu-system-aarch64 -machine virt -cpu cortex-a72", "ttyAMA0")


@dataclass(frozen=True)
class Kernel:
    suite: str
    machine: Machine

    def folder(self) -> Path:
        """Holds `vmlinuz`, and in `initramfs/` busybox and the modules. Downloaded once."""
        return archive.cached(f"linux-{self.suite}-{self.machine.architecture}", self._fetch)

    def write_initramfs(self, path: Path) -> None:
        path.write_bytes(_cpio(self.folder() / "initramfs") + _cpio(Path(__file__).parent / "boot"))

    def _fetch(self, folder: Path) -> None:
        architecture = self.machine.architecture
        with archive.opened(self.suite, architecture) as debian, \
                tempfile.TemporaryDirectory() as temporary:
            files = Path(temporary)
            image = debian.download(debian.first_dependency(f"linux-image-{architecture}"))
            archive.unpack(image, files, "./boot", *(f"*/kernel/{name}" for name in MODULE_FOLDERS))
            archive.unpack(debian.download("busybox-static"), files, "*/bin/busybox")
            shutil.copy(next(files.glob("boot/vmlinuz-*")), folder / "vmlinuz")
            (folder / "initramfs/modules").mkdir(parents=True)
            shutil.copy(next(files.rglob("bin/busybox")), folder / "initramfs")
            _copy_modules(files, folder / "initramfs/modules")


KERNELS = {
    "5.10": Kernel("bullseye", X86_64),
    "6.1": Kernel("bookworm", X86_64),
    "6.12": Kernel("trixie", X86_64),
    "6.1-arm64": Kernel("bookworm", ARM64),
}


def _copy_modules(source: Path, target: Path) -> None:
    for order, name in enumerate(MODULES):
        for module in source.rglob(f"{name}.ko*"):
            code = module.read_bytes()
            (target / f"{order:02}-{name}.ko").write_bytes(
                lzma.decompress(code) if module.suffix == ".xz" else code)


def _cpio(folder: Path) -> bytes:
    names = "".join(f"{path.relative_to(folder)}\n" for path in sorted(folder.rglob("*")))
    return subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0"], cwd=folder,
                          input=names.encode(), stdout=subprocess.PIPE, check=True).stdout

"""Debian's arm64 packages, unpacked: the cross compiler's sysroot and the arm64 guest's /usr."""

import compileall
import os
from pathlib import Path

import archive

MEMWATCH = archive.CACHE.parent / "arm64/memwatch"
BUILD_PACKAGES = Path(__file__).resolve().parents[2] / "scripts/packages/build"
GUEST_PACKAGES = ("base-files bash bpftool coreutils dash g++ grep libc-bin "
                  "libgoogle-perftools-dev libjemalloc-dev libmimalloc-dev mount procps "
                  "python3-pytest sed util-linux").split()


def userland() -> Path:
    return archive.cached("userland-arm64", _fetch)


def _fetch(root: Path) -> None:
    libraries = [name for name in BUILD_PACKAGES.read_text().split() if name.endswith("-dev")]
    for name in "bin", "sbin", "lib":
        (root / "usr" / name).mkdir(parents=True)
        (root / name).symlink_to(f"usr/{name}")
    with archive.opened("bookworm", "arm64") as debian:
        for package in debian.download_with_dependencies(libraries + GUEST_PACKAGES):
            archive.unpack(package, root)
    _keep_links_inside(root)
    # Emulated Python would take a minute to compile its own library.
    for library in root.glob("usr/lib/python3*"):
        compileall.compile_dir(library, quiet=2)


def _keep_links_inside(root: Path) -> None:
    """An absolute link would lead the linker to this machine's own libraries."""
    for link in (root / "usr/lib").rglob("*"):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(os.path.relpath(root / target.relative_to("/"), link.parent))


if __name__ == "__main__":
    userland()

"""Fetches packages of any Debian suite and architecture, leaving this machine's apt alone."""

import contextlib
import fcntl
import shutil
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

CACHE = Path(__file__).resolve().parents[2] / "build" / "vm"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def output(*command: str | Path, folder: Path | None = None) -> str:
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def mirror() -> str:
    """The Debian mirror that this machine's apt uses."""
    found = output("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not found:
        raise RuntimeError("apt knows no Debian mirror: add one, then run apt-get update")
    return found[0]


def cached(name: str, fill: Callable[[Path], None]) -> Path:
    """The folder CACHE/name. The first call has `fill` make it, whole or not at all."""
    folder = CACHE / name
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            partial = CACHE / f"{name}.partial"
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder


class Archive:
    """One suite for one architecture, with apt state of its own in `folder`."""

    def __init__(self, folder: Path, suite: str, architecture: str) -> None:
        self._folder = folder
        for name in "lists/partial", "archives/partial":
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()
        (folder / "sources.list").write_text(f"deb [signed-by={KEYRING}] {mirror()} {suite} main\n")
        self._options = [f"-o{setting}" for setting in (
            f"Dir::Etc::SourceList={folder}/sources.list", "Dir::Etc::SourceParts=/dev/null",
            f"Dir::State={folder}", f"Dir::State::status={folder}/status", f"Dir::Cache={folder}",
            "Dir::Cache::pkgcache=pkgcache.bin", f"APT::Architecture={architecture}",
            f"APT::Architectures={architecture}", "APT::Sandbox::User=root",
            "Debug::NoLocking=true", "Acquire::Languages=none", "Acquire::Retries=3")]
        self._apt("apt-get", "update", "--error-on=any")

    def _apt(self, tool: str, *arguments: str) -> str:
        return output(tool, *self._options, *arguments, folder=self._folder)

    def first_dependency(self, package: str) -> str:
        return self._apt("apt-cache", "depends", package).split("Depends:")[1].split()[0]

    def download(self, package: str) -> Path:
        self._apt("apt-get", "download", package)
        return next(self._folder.glob(f"{package}_*.deb"))

    def download_with_dependencies(self, packages: list[str]) -> list[Path]:
        self._apt("apt-get", "install", "--download-only", "--no-install-recommends", "-y",
                  *packages)
        return sorted(self._folder.glob("archives/*.deb"))


@contextlib.contextmanager
def opened(suite: str, architecture: str) -> Iterator[Archive]:
    with tempfile.TemporaryDirectory(prefix="memwatch-apt-") as folder:
        yield Archive(Path(folder), suite, architecture)


def unpack(package: Path, folder: Path, *patterns: str) -> None:
    """Unpacks the files that match a pattern, or all files. No install script runs."""
    with subprocess.Popen(["dpkg-deb", "--fsys-tarfile", package], stdout=subprocess.PIPE) as tar:
        subprocess.run(["tar", "-x", "--keep-directory-symlink", "--wildcards", "-C", folder,
                        *patterns], stdin=tar.stdout, check=True)

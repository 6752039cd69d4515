"""Boots a kernel under QEMU's software emulation, and runs shell scripts in it as root.

The guest has this machine's /usr (read-only) and /etc, cgroup v2, loopback and an empty disk,
/dev/vda. The checkout and the shared folders are read-only, at the paths that they have here.
Everything else is in its memory, but for the folder that a script starts in: both sides see that.
"""

import os
import shlex
import socket
import subprocess
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import arm64
from kernels import ARM64, KERNELS

ROOT = Path(__file__).resolve().parents[2]
# A boot with systemd takes 45 s of CPU, and a busy host may give QEMU a tenth of a core.
BOOT_SECONDS = 900
DISK_BYTES = 1 << 30


@dataclass(frozen=True)
class Result:
    status: int
    stdout: str
    stderr: str
    folder: Path  # holds what the script wrote, until the guest is closed


class Guest:
    """A running guest. Scripts find memwatch in $MEMWATCH; what they leave running goes on."""

    def __init__(self, kernel: str = "6.1", *, systemd: bool = False, memory_mib: int = 1024,
                 share: Iterable[str | Path] = ()) -> None:
        self.name = kernel
        self.kernel = KERNELS[kernel]
        self.is_arm64 = self.kernel.machine is ARM64
        self.memwatch = arm64.MEMWATCH if self.is_arm64 else Path(
            os.environ.get("MEMWATCH", ROOT / "build/memwatch"))
        self._temporary = tempfile.TemporaryDirectory(prefix="memwatch-guest-")
        self._private = Path(self._temporary.name)
        self._private.chmod(0o755)
        self.folder = self._private / "work"
        self.folder.mkdir()
        (self.folder / ".shared").write_text("".join(f"{path}\n" for path in (ROOT, *share)))
        self._agent, far_end = socket.socketpair()
        with far_end, open(self._private / "console", "w") as console:
            self._qemu = subprocess.Popen(
                self._prepare_qemu(far_end.fileno(), systemd, memory_mib), stdout=console,
                stdin=subprocess.DEVNULL, stderr=console, pass_fds=[far_end.fileno()])
        self._await_answer(BOOT_SECONDS)

    def _prepare_qemu(self, agent: int, systemd: bool, memory_mib: int) -> list[str]:
        machine = self.kernel.machine
        initramfs, disk = self._private / "initramfs", self._private / "disk"
        self.kernel.write_initramfs(initramfs)
        disk.touch()
        os.truncate(disk, DISK_BYTES)
        share = "local,security_model=none,multidevs=remap"
        return [
            *machine.qemu.split(), "-accel", "tcg,thread=single", "-smp", "1",
            # Its clock counts instructions, so a busy host does not use up memwatch's budgets.
            # A second CPU never comes up under such a clock.
            "-icount", "shift=1",
            "-m", str(memory_mib), "-nodefaults", "-nic", "none", "-display", "none",
            "-serial", "stdio", "-no-reboot",
            "-kernel", f"{self.kernel.folder()}/vmlinuz", "-initrd", str(initramfs),
            "-append", f"console={machine.console} quiet panic=-1 mitigations=off "
                       f"cryptomgr.notests work={self.folder} systemd={'yes' if systemd else 'no'} "
                       f"userland={arm64.userland() if self.is_arm64 else '/'}",
            "-virtfs", f"{share},mount_tag=host,path=/,readonly=on",
            "-virtfs", f"{share},mount_tag=work,path={self.folder}",
            "-drive", f"if=virtio,format=raw,cache=unsafe,file={disk}",
            "-device", "virtio-serial-pci", "-device", "virtserialport,chardev=agent",
            "-chardev", f"socket,id=agent,fd={agent}"]

    def _await_answer(self, seconds: float, job: Path | None = None) -> str:
        self._agent.settimeout(seconds)
        try:
            with self._agent.makefile() as answers:
                if answer := answers.readline():
                    return answer
            problem = "stopped"
        except OSError:
            problem = f"did not answer within {seconds} s"
        said = _text(job / ".stdout") + _text(job / ".stderr") if job else ""
        message = f"the {self.name} guest {problem}\n{said}\nIts console:\n{self.console()}"
        self.close()
        raise RuntimeError(message)

    def run(self, script: str, *, seconds: float = 900, check: bool = True) -> Result:
        """Runs `script` with `sh -e` in a new folder. With `check`, it must succeed."""
        job = Path(tempfile.mkdtemp(prefix="job-", dir=self.folder))
        job.chmod(0o777)
        (job / ".script").write_text(f"export MEMWATCH={shlex.quote(str(self.memwatch))}\n{script}")
        self._agent.sendall(f"{job}\n".encode())
        status = int(self._await_answer(seconds, job))
        result = Result(status, _text(job / ".stdout"), _text(job / ".stderr"), job)
        if check and status:
            raise RuntimeError(f"status {status} from:\n{script}\n{result.stdout}{result.stderr}")
        return result

    def console(self) -> str:
        return _text(self._private / "console")

    def close(self) -> None:
        self._qemu.kill()
        self._qemu.wait()
        self._agent.close()
        self._temporary.cleanup()

    def __enter__(self) -> "Guest":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.exists() else ""

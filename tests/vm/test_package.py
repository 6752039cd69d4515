"""The Debian package, installed in a guest that runs systemd and cannot see the checkout."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from guest import ROOT, Guest
from harness import process_in
from watching import compiled, live


def output(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def package():
    return ROOT / "build" / re.search(r"memwatch_\S+\.deb", output("make", "-sC", ROOT, "deb"))[0]


def test_the_package_depends_on_every_library_that_the_binary_needs(package):
    depends = re.findall(r"(?:^|, )([^ ,\n]+)", output("dpkg-deb", "--field", package, "Depends"))
    provided = {Path(path).name for path in output("dpkg-query", "--listfiles", *depends).split()}
    needed = re.findall(r"NEEDED +(\S+)", output("objdump", "-p", ROOT / "build/memwatch"))
    assert "libbpf.so.1" in needed
    assert set(needed) <= provided


def test_the_package_installs_does_its_job_serves_and_purges(package):
    program = Path(compiled("counting.c"))
    with Guest(systemd=True, share=[program.parent]) as guest:
        # The guest has the libraries, but no record of their packages.
        installed = guest.run(f"""
            mkdir -p /upper /work /var/lib/dpkg
            mount -t overlay -o lowerdir=/usr,upperdir=/upper,workdir=/work usr /usr
            rm -f /usr/sbin/policy-rc.d
            dpkg --force-depends --install {package} >&2
            umount {ROOT}
            dpkg-query --listfiles memwatch""").stdout.split()
        assert {"/etc/memwatch/memwatch.conf", "/usr/share/man/man8/memwatch.8.gz",
                "/usr/share/bash-completion/completions/memwatch",
                "/usr/share/zsh/vendor-completions/_memwatch",
                "/usr/share/fish/vendor_completions.d/memwatch.fish"} <= set(installed)

        result = guest.run(f"echo | memwatch --exact -o run.json -- {program} keep 100 640")
        run = json.loads((result.folder / "run.json").read_text())
        pid = json.loads(result.stdout.splitlines()[0])["pid"]
        assert live(process_in(run, pid), "keep_blocks") == (100, 64000)

        assert guest.run("systemctl is-active memwatch", check=False).stdout == "inactive\n"
        metrics = guest.run("systemctl start memwatch; curl -sf 127.0.0.1:9847/metrics").stdout
        assert "memwatch_resident_bytes{" in metrics

        left = guest.run("""
            dpkg --purge memwatch >&2
            systemctl is-active memwatch || true
            find /upper /etc/memwatch /var/lib/memwatch -type f 2>/dev/null || true""")
        assert left.stdout == "inactive\n"

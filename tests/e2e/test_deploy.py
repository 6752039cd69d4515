"""The files of deploy/, checked by the tools that read them."""

import re
import subprocess
from pathlib import Path

import pytest
import yaml

from harness import MEMWATCH, ROOT, needs_root

DEPLOY = ROOT / "deploy"


def output_of(*command):
    run = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert run.returncode == 0, run.stdout
    return run.stdout


def test_promtool_accepts_the_configuration_and_every_alert_is_tested():
    output_of("promtool", "check", "config", DEPLOY / "prometheus/prometheus.yml")
    output_of("promtool", "test", "rules", DEPLOY / "prometheus/alerts_test.yml")
    alerts = re.findall(r"alert: (\w+)", (DEPLOY / "prometheus/alerts.yml").read_text())
    tested = re.findall(r"alertname: (\w+)\n", (DEPLOY / "prometheus/alerts_test.yml").read_text())
    assert set(alerts) == set(tested)


def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    unit = tmp_path / "memwatch.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/usr/bin/memwatch", MEMWATCH))
    assert output_of("systemd-analyze", "verify", "--man=no", unit) == ""
    assert "\nRestrictSUIDSGID" not in unit.read_text(), "it blocks openat2"
    output_of("systemd-analyze", "security", "--offline=true", "--threshold=45", unit)


@pytest.mark.skipif("bookworm" not in Path("/etc/os-release").read_text(),
                    reason="the image's package names are those of Debian 12")
def test_the_image_installs_every_library_that_memwatch_links():
    packages = re.findall(r"\s(z?lib\S+)", (DEPLOY / "Containerfile").read_text())
    needed = re.findall(r"NEEDED +(lib\S+)", output_of("objdump", "-p", MEMWATCH))
    files = output_of("dpkg", "--listfiles", "libc6", *packages).split()
    assert needed and set(needed) <= {Path(file).name for file in files}


def test_the_daemonset_sees_the_node_and_is_never_throttled():
    *_, daemonset = yaml.safe_load_all((DEPLOY / "kubernetes.yaml").read_text())
    pod = daemonset["spec"]["template"]["spec"]
    container, = pod["containers"]
    assert pod["hostPID"] and "cpu" not in container["resources"]["limits"]
    assert ({mount["name"] for mount in container["volumeMounts"]} ==
            {volume["name"] for volume in pod["volumes"]})
    assert "Usage" in output_of(MEMWATCH, *container["args"], "--help")


@needs_root
def test_lockdown_is_named_as_the_cause():
    """Only the kernel's file is imitated: real lockdown lasts until the next boot."""
    script = """mount -t tmpfs none /sys/kernel && mkdir /sys/kernel/security &&
                echo 'none integrity [confidentiality]' >/sys/kernel/security/lockdown &&
                exec "$0" -p $PPID -d 1"""
    run = subprocess.run(["unshare", "--mount", "sh", "-c", script, MEMWATCH], text=True,
                         capture_output=True)
    assert run.returncode == 1 and "lockdown=integrity" in run.stderr

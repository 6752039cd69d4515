"""deploy/kubernetes.yaml, given to a real control plane on loopback. No kubelet runs the pod."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

import archive
from harness import ROOT, Program, eventually

MANIFESTS = list(yaml.safe_load_all((ROOT / "deploy/kubernetes.yaml").read_text()))
# As on GKE: the critical priority classes need a quota that names them.
ADMISSION = {
    "apiVersion": "apiserver.config.k8s.io/v1", "kind": "AdmissionConfiguration",
    "plugins": [
        {"name": "ResourceQuota", "configuration": {
            "apiVersion": "apiserver.config.k8s.io/v1", "kind": "ResourceQuotaConfiguration",
            "limitedResources": [{"resource": "pods", "matchScopes": [
                {"scopeName": "PriorityClass", "operator": "In",
                 "values": ["system-node-critical", "system-cluster-critical"]}]}]}},
        {"name": "PodSecurity", "configuration": {
            "apiVersion": "pod-security.admission.config.k8s.io/v1",
            "kind": "PodSecurityConfiguration", "defaults": {"enforce": "restricted"}}}]}
NODE = {"apiVersion": "v1", "kind": "Node",
        "metadata": {"name": "node", "labels": {"kubernetes.io/os": "linux"}},
        "spec": {"taints": [{"key": "dedicated", "effect": "NoSchedule"}]}}


def programs():
    """The folder with etcd, kubectl and the control plane."""
    if "KUBERNETES_BIN" in os.environ:
        return Path(os.environ["KUBERNETES_BIN"])
    assert shutil.which("micromamba"), "install micromamba, or set KUBERNETES_BIN"
    return archive.cached("kubernetes", lambda folder: archive.output(
        "micromamba", "create", "-y", "-p", folder / "env", "-c", "conda-forge", "etcd",
        "kubernetes-client", "kubernetes-server")) / "env/bin"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Cluster:
    def __init__(self, folder):
        self.folder, self.programs = folder, programs()
        etcd, peer, port = f"http://127.0.0.1:{free_port()}", free_port(), free_port()
        archive.output("openssl", "genrsa", "-out", folder / "key", "2048")
        (folder / "tokens").write_text("secret,admin,1,system:masters\n")
        (folder / "admission").write_text(json.dumps(ADMISSION))
        (folder / "config").write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": {"server": f"https://127.0.0.1:{port}",
                                                      "insecure-skip-tls-verify": True}}],
            "users": [{"name": "test", "user": {"token": "secret"}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}))
        self.start("etcd", "--data-dir=etcd", f"--listen-client-urls={etcd}", "--unsafe-no-fsync",
                   f"--advertise-client-urls={etcd}", f"--listen-peer-urls=http://127.0.0.1:{peer}")
        self.start("kube-apiserver", f"--etcd-servers={etcd}", "--bind-address=127.0.0.1",
                   "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
                   f"--secure-port={port}", "--cert-dir=certs", "--token-auth-file=tokens",
                   "--service-account-key-file=key", "--service-account-signing-key-file=key",
                   "--service-account-issuer=test", "--service-cluster-ip-range=10.0.0.0/24",
                   "--allow-privileged", "--admission-control-config-file=admission")
        eventually(lambda: self.kubectl("get", "--raw", "/readyz"), 180)
        self.start("kube-controller-manager", "--kubeconfig=config", "--secure-port=0",
                   "--leader-elect=false", "--controllers=daemonset,resourcequota,serviceaccount")

    def start(self, name, *options):
        with open(self.folder / f"{name}.log", "w") as log:
            Program(self.programs / name, *options, cwd=self.folder, stderr=log)

    def kubectl(self, *arguments, **options):
        done = subprocess.run(
            [self.programs / "kubectl", "--kubeconfig=config", "--cache-dir=cache", *arguments],
            cwd=self.folder, capture_output=True, text=True, **options)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    def apply(self, manifests):
        self.kubectl("apply", "--validate=strict", "-f", "-", input=yaml.safe_dump_all(manifests))

    def list(self, kind):
        return json.loads(self.kubectl("-n", "memwatch", "get", kind, "-o", "json"))["items"]


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)


def test_a_node_gets_its_pod_once_the_quota_is_there(cluster):
    def is_refused():
        assert any("insufficient quota" in event["message"] for event in cluster.list("events"))

    def only_pod():
        pods = cluster.list("pods")
        assert len(pods) == 1
        return pods[0]

    cluster.apply([NODE, *(each for each in MANIFESTS if each["kind"] != "ResourceQuota")])
    eventually(is_refused, 120)
    cluster.apply(MANIFESTS)
    pod = eventually(only_pod, 120)["spec"]
    assert pod["hostPID"] and pod["priority"] > 2_000_000_000

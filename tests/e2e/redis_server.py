"""Debian's redis-server on a loopback port of its own, and load for it."""

import socket
import subprocess

from harness import Program, eventually


class Redis(Program):
    """`wrapper` is a command that starts the server, such as a profiler."""

    def __init__(self, *wrapper, **options):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        self._address = ["-h", "127.0.0.1", "-p", str(self.port)]
        super().__init__(*wrapper, "redis-server", "--bind", "127.0.0.1", "--port", self.port,
                         "--save", "", "--loglevel", "warning", **options)
        eventually(lambda: self.info("process_id"), 60)

    def command(self, *words):
        return subprocess.run(["redis-cli", *self._address, *words], capture_output=True,
                              text=True).stdout

    def info(self, field):
        fields = dict(line.split(":", 1) for line in self.command("info").split() if ":" in line)
        assert field in fields, "redis does not answer"
        return int(fields[field])

    def benchmark(self, *options):
        """The command line of a redis-benchmark against this server."""
        return ["redis-benchmark", *self._address, "--csv", *map(str, options)]

    def load(self, keys, value_bytes=200):
        """Sets random keys, out of `keys` different ones, until it is stopped."""
        return Program(*self.benchmark("-t", "set", "-r", keys, "-d", value_bytes, "-c", 4,
                                       "-n", 2_000_000_000), stderr=subprocess.DEVNULL)

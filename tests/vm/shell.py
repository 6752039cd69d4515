"""Pieces of the scripts that run the daemon in a guest."""

from guest import ROOT

SHELL_HELPERS = """
metrics() { /guest/busybox wget -qO- http://127.0.0.1:9847/metrics; }
await() { until metrics 2>/dev/null | grep -q "$1"; do sleep 1; done; }
"""
INSTALL_UNIT = f"""
mkdir /upper /scratch /etc/memwatch
mount -t overlay -o lowerdir=/usr/bin,upperdir=/upper,workdir=/scratch bin /usr/bin
cp $MEMWATCH /usr/bin/memwatch
cp {ROOT}/deploy/memwatch.service /etc/systemd/system
cp {ROOT}/deploy/memwatch.conf /etc/memwatch
"""

"""Appends large objects to a list, among short-lived ones. It speaks as growth.h does."""

import json
import os
import sys
import threading
import time

OBJECT_BYTES = 20000
kept = []


def work():
    while True:
        for number in range(200):
            json.dumps({"number": number, "text": "x" * 1000})
        kept.append(bytearray(OBJECT_BYTES))
        time.sleep(0.003)


print(json.dumps({"pid": os.getpid()}), flush=True)
start = None
for _ in sys.stdin:
    if start is None:
        start = time.monotonic()
        threading.Thread(target=work, daemon=True).start()
    print(json.dumps({"leaked_bytes": len(kept) * OBJECT_BYTES,
                      "seconds": time.monotonic() - start}), flush=True)

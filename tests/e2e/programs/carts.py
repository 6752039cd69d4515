"""Keeps carts in a dictionary: small strings in pymalloc's heap, and their lists in malloc's."""

import json
import sys
import threading
import time

CARTS = {}
CARTS_PER_SECOND = 50


def log_in():
    CARTS[len(CARTS)] = [f"item {number:40}" for number in range(100)]
    CARTS[len(CARTS) - 1].append(bytes(4000))


def serve():
    while True:
        while len(CARTS) < (time.monotonic() - BEGAN) * CARTS_PER_SECOND:
            log_in()
        json.dumps([{"id": number} for number in range(200)])
        time.sleep(0.02)


BEGAN = time.monotonic()
log_in()
CART_BYTES = sys.getsizeof(CARTS[0]) + sum(map(sys.getsizeof, CARTS[0]))
threading.Thread(target=serve, daemon=True).start()
print(json.dumps({"bytes_per_second": CART_BYTES * CARTS_PER_SECOND}), flush=True)
sys.stdin.read()

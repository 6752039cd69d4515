"""A service that answers from SQLite in JSON. Each line of input times a batch of requests."""

import json
import sqlite3
import sys
import time

REQUESTS = 1500
database = sqlite3.connect(":memory:")
database.execute("create table orders (customer, item, note)")
database.executemany("insert into orders values (?, ?, ?)",
                     [(row % 500, f"item-{row}", "x" * (row % 900)) for row in range(20_000)])
database.execute("create index by_customer on orders (customer)")


def answer(request):
    rows = database.execute("select item, note from orders where customer = ?",
                            [json.loads(request)["customer"]])
    return json.dumps([{"item": item, "note": note} for item, note in rows]).encode()


while True:
    began = time.perf_counter()
    for number in range(REQUESTS):
        answer(json.dumps({"customer": number % 500}))
    print(json.dumps({"seconds": time.perf_counter() - began}), flush=True)
    if not sys.stdin.readline():
        break

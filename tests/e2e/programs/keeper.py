"""Keeps memory under Python names of every kind, and says what it should come to."""

import collections
import functools
import json
import sys
import threading
import zlib


class Session:
    def __init__(self, number):
        self.user = f"user-{number:030}"


class Slotted:
    __slots__ = ("rows",)


class Registry:
    by_key = {}

    def __init__(self):
        self.recent = collections.deque()

    @functools.lru_cache(maxsize=None)
    def route(self, key):
        return bytes(1000)


def make_counter():
    seen = set()

    def count(key):
        seen.add(key)
    return count


def texts(count, size):
    """Distinct strings, and the bytes that they take."""
    made = [str(number).ljust(size, "x") for number in range(count)]
    return made, sum(map(sys.getsizeof, made))


def open_stream():
    return zlib.compressobj()  # allocates


def handle_requests(streams, asked, done):
    while asked.acquire():
        for _ in range(20):
            streams.append(open_stream())  # calls
        done.release()


class Reply:
    def __await__(self):
        yield


async def download(parts):
    await Reply()


async def wait_for(truth, name, count):
    await download(texts_for(truth, name, count))


async def serve(truth):
    inbox = texts_for(truth, "serve.inbox", 5000)
    await Reply()
    return inbox


def texts_for(truth, name, count):
    made, truth[name] = texts(count, 300)
    return made


def fill(truth):
    WAITING.append(wait_for(truth, "__main__.WAITING", 4000))
    WAITING[0].send(None)
    made, truth["__main__.Registry.by_key"] = texts(7000, 300)
    Registry.by_key.update({f"secret{number}": [text] for number, text in enumerate(made)})
    truth["__main__.Registry.by_key"] += sys.getsizeof(Registry.by_key) + sum(
        sys.getsizeof(key) + sys.getsizeof(value) for key, value in Registry.by_key.items())
    made, truth["__main__.REGISTRY.recent"] = texts(8000, 300)
    REGISTRY.recent.extend(made)
    SLOTTED.rows, truth["__main__.SLOTTED.rows"] = texts(9000, 300)
    made, truth["__main__.COUNT.seen"] = texts(4900, 2000)
    for text in made:
        COUNT(text)
    for key in range(3000):
        REGISTRY.route(key)
    truth["__main__.Registry.route"] = 3000 * (sys.getsizeof(bytes(1000)) + 56 + 32 + 40)


def main():
    truth, backlog = {}, []
    if "holders" in sys.argv:
        backlog, truth["main.backlog"] = texts(6000, 300)
        fill(truth)
        service = serve(truth)
        service.send(None)
    asked, done = threading.Semaphore(0), threading.Semaphore(0)
    threading.Thread(target=handle_requests, args=([], asked, done), daemon=True).start()
    while True:
        print(json.dumps({"blocks": sys.getallocatedblocks(), "holders": truth,
                          "version": sys.version.split()[0], "kept": len(backlog)}), flush=True)
        if not sys.stdin.readline():
            return
        asked.release()
        done.acquire()


SESSIONS = [Session(number) for number in range(int(sys.argv[1]))]
REGISTRY, SLOTTED, COUNT, WAITING = Registry(), Slotted(), make_counter(), []
main()

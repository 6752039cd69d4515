"""Headless Chromium, driven through its debugging pipe."""

import json
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]
SETTLED = "new Promise(done => requestAnimationFrame(() => setTimeout(() => setTimeout(done))))"


class Browser:
    def __init__(self) -> None:
        program = shutil.which("chromium") or shutil.which("chromium-browser") or "chromium"
        self._profile = tempfile.mkdtemp(prefix="memwatch-browser-")
        flags = [*FLAGS, f"--user-data-dir={self._profile}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")
        self._child = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", program, *flags],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)
        self._unread = b""
        self._session: dict[str, str] = {}
        self.events: list[Any] = []
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Network", "Log"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setDeviceMetricsOverride", width=1280, height=900,
                  deviceScaleFactor=1, mobile=False)

    def _receive(self) -> Any:
        assert self._child.stdout
        while b"\0" not in self._unread:
            assert select.select([self._child.stdout], [], [], 120)[0], "Chromium does not answer"
            piece = self._child.stdout.read(1 << 20)
            assert piece, "Chromium has ended"
            self._unread += piece
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **parameters: Any) -> Any:
        assert self._child.stdin
        request = {"id": 1, "method": method, "params": parameters, **self._session}
        self._child.stdin.write(json.dumps(request).encode() + b"\0")
        while "id" not in (answer := self._receive()):
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, page: Path) -> None:
        self.events.clear()
        self.call("Page.navigate", url=page.resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()
        self.evaluate(SETTLED)

    def evaluate(self, expression: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def text(self, selector: str = "body") -> str:
        return str(self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText"))

    def click(self, selector: str, x: float = 8, y: float = 8) -> None:
        """Moves the mouse to this many pixels from the element's corner, and clicks."""
        left, top = self.evaluate(f"""{{
            const node = document.querySelector({json.dumps(selector)});
            node.scrollIntoView({{block: 'center'}});
            [node.getBoundingClientRect().left, node.getBoundingClientRect().top] }}""")
        for kind in ("mouseMoved", "mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, x=left + x, y=top + y, button="left",
                      clickCount=1)
        self.evaluate(SETTLED)

    def press(self, label: str) -> None:
        self.evaluate(f"""[...document.querySelectorAll('button')]
            .find(button => button.textContent === {json.dumps(label)}).click()""")
        self.evaluate(SETTLED)

    def type(self, selector: str, text: str) -> None:
        self.evaluate(f"""{{ const node = document.querySelector({json.dumps(selector)});
            node.focus(); node.select() }}""")
        self.call("Input.insertText", text=text)
        self.evaluate(SETTLED)

    def close(self) -> None:
        """Chromium ends when its pipe closes."""
        try:
            self._child.communicate(timeout=20)
        except subprocess.TimeoutExpired:
            self._child.kill()
            self._child.wait()
        shutil.rmtree(self._profile, ignore_errors=True)

"""Drives a headless Chromium through the DevTools protocol, over a pair of pipes."""

import contextlib
import json
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

# The sandbox cannot start for root or in most containers, and only our own page is opened. No host
# name resolves, so not even the browser's own services reach the network.
FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run",
         "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND",
         "--window-size=1280,900", "--remote-debugging-pipe"]

# Resolves once the page has reacted to what came before and has been drawn.
DRAWN = "new Promise(done => setTimeout(() => requestAnimationFrame(() => setTimeout(done))))"


class Browser:
    """One tab. `events` has all that it has reported."""

    def __init__(self, commands: IO[bytes], replies: IO[bytes]) -> None:
        self.events: list[dict[str, Any]] = []
        self._commands = commands
        self._replies = replies
        self._unread = b""
        self._session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def call(self, method: str, **params: Any) -> Any:
        command = {"id": 1, "method": method, "params": params, **self._session}
        self._commands.write(json.dumps(command).encode() + b"\0")
        self._commands.flush()
        while "id" not in (reply := self._receive()):
            pass
        if "error" in reply:
            raise RuntimeError(f"{method}: {reply['error']}")
        return reply["result"]

    def evaluate(self, script: str) -> Any:
        reply = self.call("Runtime.evaluate", expression=script, returnByValue=True,
                          awaitPromise=True)
        if "exceptionDetails" in reply:
            raise RuntimeError(f"{script}: {reply['result']['description']}")
        return reply["result"].get("value")

    def open(self, page: Path, fragment: str = "") -> None:
        """Loads the page anew, as someone does who was sent a link."""
        for url in "about:blank", page.absolute().as_uri() + fragment:
            seen = len(self.events)
            self.call("Page.navigate", url=url)
            while all(event["method"] != "Page.loadEventFired" for event in self.events[seen:]):
                self._receive()
        self.evaluate(DRAWN)

    def act(self, script: str) -> None:
        self.evaluate(script)
        self.evaluate(DRAWN)

    def type(self, selector: str, text: str) -> None:
        self.evaluate(f"document.querySelector({json.dumps(selector)}).select()")
        self.call("Input.insertText", text=text)
        self.evaluate(DRAWN)

    def click(self, selector: str) -> None:
        self.act(f"document.querySelector({json.dumps(selector)}).click()")

    def texts(self, selector: str) -> Any:
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(e => e.textContent)")

    def rows(self, table: str) -> Any:
        return self.evaluate(f"[...document.querySelectorAll('.{table} tbody tr')]"
                             ".map(row => [...row.cells].map(cell => cell.textContent))")

    def complaints(self) -> list[dict[str, Any]]:
        kinds = "Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"
        return [event for event in self.events if event["method"] in kinds]

    def requests(self) -> set[str]:
        return {event["params"]["request"]["url"] for event in self.events
                if event["method"] == "Network.requestWillBeSent"}

    def _receive(self) -> Any:
        while b"\0" not in self._unread:
            if not (piece := os.read(self._replies.fileno(), 1 << 20)):
                raise RuntimeError("Chromium has ended")
            self._unread += piece
        text, self._unread = self._unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message


@contextlib.contextmanager
def chromium() -> Iterator[Browser]:
    # Chromium reads commands from descriptor 3 and answers on 4. It exits when they close.
    shell = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 >/dev/null 2>&1', "sh"]
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        with subprocess.Popen([*shell, *FLAGS, f"--user-data-dir={profile}"],
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
            assert process.stdin and process.stdout
            yield Browser(process.stdin, process.stdout)

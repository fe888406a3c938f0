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


# What must hold of any view. It gives the faults that it finds.
AUDIT = """(() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const faults = [];
  const root = document.documentElement;
  if (root.scrollWidth > root.clientWidth) faults.push('the page scrolls sideways');
  const ids = all('[id]').map((element) => element.id);
  faults.push(...ids.filter((id, i) => ids.indexOf(id) < i).map((id) => `${id} repeats`));
  for (const label of all('.bar b')) {
    const [inner, outer] = [label, label.parentNode].map((one) => one.getBoundingClientRect());
    if (inner.top < outer.bottom - 1 && inner.width > outer.width + 0.5) {
      faults.push(`${label.textContent} is cut`);
    }
  }
  for (const frame of all('.table').filter((one) => one.checkVisibility())) {
    if (frame.firstChild.offsetWidth > frame.offsetWidth + 1 && frame.tabIndex < 0) {
      faults.push(`${frame.className} cannot be scrolled`);
    }
  }
  const words = document.body.innerText.match(/[-−]0\\.0+%|NaN|undefined|Infinity|\\[object/);
  return [...faults, ...words || []];
})()"""

KEY_CODES = {"Tab": 9, "Enter": 13, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36,
             "ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40}


def expect(actual: Any, expected: Any) -> None:
    assert actual == expected, f"expected {expected!r}, not {actual!r}"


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
            self._await_load(seen)
        self.evaluate(DRAWN)

    def follow(self, selector: str) -> None:
        """Clicks a link to another page."""
        seen = len(self.events)
        self.evaluate(f"document.querySelector({json.dumps(selector)}).click()")
        self._await_load(seen)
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

    def press(self, *keys: str) -> None:
        for key in keys:
            text = "\r" if key == "Enter" else "" if key in KEY_CODES else key
            for kind in "keyDown", "keyUp":
                self.call("Input.dispatchKeyEvent", type=kind, key=key, text=text,
                          windowsVirtualKeyCode=KEY_CODES.get(key, 0))
            self.evaluate(DRAWN)

    def focused(self, selector: str) -> Any:
        return self.evaluate(f"document.activeElement.matches({json.dumps(selector)})")

    def tab_to(self, selector: str) -> None:
        for _ in range(100):
            self.press("Tab")
            if self.focused(selector):
                return
        raise AssertionError(f"the Tab key does not reach {selector}")

    def emulate(self, width: int, scheme: str, height: int = 900) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.evaluate(DRAWN)

    def screens(self) -> Iterator[int]:
        """Takes each width in each theme, and checks what is shown after the caller's turn."""
        for width in 400, 640, 1280:
            for scheme, paper in ("dark", "rgb(20, 24, 30)"), ("light", "rgb(255, 255, 255)"):
                self.emulate(width, scheme)
                yield width
                expect(self.evaluate("getComputedStyle(document.body).backgroundColor"), paper)
                self.audit()

    def audit(self) -> None:
        self.evaluate(DRAWN)
        faults = self.evaluate(AUDIT)
        assert not faults, f"{faults} at {self.evaluate('[innerWidth, location.hash]')}"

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

    def _await_load(self, seen: int) -> None:
        while all(event["method"] != "Page.loadEventFired" for event in self.events[seen:]):
            self._receive()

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

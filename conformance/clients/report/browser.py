"""Drives a headless Chromium with real keys and a real mouse, through its DevTools pipe."""

import itertools
import json
import os
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--remote-debugging-pipe",
]
TIMEOUT_SECONDS = 120
# The page draws in the frame after a change.
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27}


class Browser:
    """One tab. `complaints` has its pages' errors and dialogs, and `requests` what they fetch."""

    def __init__(self, profile: Path) -> None:
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        assert program, "this test needs chromium on PATH"
        flags = [*FLAGS, f"--user-data-dir={profile}", *["--no-sandbox"] * (os.geteuid() == 0)]
        # Chromium reads commands from descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >&2', "sh", program, *flags]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.unread = b""
        self.ids = itertools.count(1)
        self.session: dict[str, str] = {}
        self.complaints: list[Any] = []
        self.requests: list[str] = []
        tab = self.send("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.send("Target.attachToTarget", targetId=tab, flatten=True)
        for domain in ["Page", "Runtime", "Log", "Network"]:
            self.send(f"{domain}.enable")

    def close(self) -> None:
        """Chromium ends when its pipe closes."""
        self.process.communicate(timeout=TIMEOUT_SECONDS)

    def receive(self) -> Any:
        assert self.process.stdout
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0], "no answer"
            more = os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, "the browser has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        match message.get("method"):
            case "Log.entryAdded" if message["params"]["entry"]["level"] != "error":
                pass
            case "Runtime.exceptionThrown" | "Log.entryAdded" | "Page.javascriptDialogOpening":
                self.complaints.append(message["params"])
            case "Network.requestWillBeSent":
                self.requests.append(message["params"]["request"]["url"])
        return message

    def send(self, method: str, **params: Any) -> Any:
        assert self.process.stdin
        request = {"id": next(self.ids), "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (answer := self.receive()).get("id") != request["id"]:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def open(self, page: Path, width: int = 1200, height: int = 900) -> None:
        screen = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **screen)
        self.send("Page.bringToFront")
        self.complaints, self.requests = [], []
        self.send("Page.navigate", url=page.as_uri())
        while self.evaluate("location.href + document.readyState") != page.as_uri() + "complete":
            pass

    def evaluate(self, script: str) -> Any:
        """The value of an expression, once the page has drawn itself."""
        wrapped = f"{TWO_FRAMES}.then(() => ({script}))"
        done = self.send(
            "Runtime.evaluate", expression=wrapped, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in done, done
        return done["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        everything = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return list(self.evaluate(f"{everything}.map(it => it.textContent.trim())"))

    def text(self, selector: str) -> str:
        return self.texts(selector)[0]

    def press(self, *keys: str) -> None:
        for key in keys:
            text = {"Enter": "\r"}.get(key, key if len(key) == 1 else "")
            facts = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
            self.send("Input.dispatchKeyEvent", type="keyDown", text=text, **facts)
            self.send("Input.dispatchKeyEvent", type="keyUp", **facts)

    def point(self, selector: str, across: float = 0.5, down: int = 8) -> dict[str, float]:
        """Scrolls to an element. `across` is a share of its width, and `down` is in pixels."""
        element = f"document.querySelector({json.dumps(selector)})"
        self.evaluate(f"{element}.scrollIntoView({{block: 'nearest'}})")
        box = self.evaluate(f"{element}.getBoundingClientRect().toJSON()")
        return {"x": box["x"] + box["width"] * across, "y": box["y"] + down}

    def mouse(self, kind: str, point: dict[str, float], **more: Any) -> None:
        self.send("Input.dispatchMouseEvent", type=f"mouse{kind}", **point, **more)

    def drag(self, start: dict[str, float], end: dict[str, float]) -> None:
        self.mouse("Pressed", start, button="left", clickCount=1)
        self.mouse("Moved", end, button="left")
        self.mouse("Released", end, button="left", clickCount=1)

    def click(self, selector: str) -> None:
        point = self.point(selector, across=0.05)
        self.drag(point, point)

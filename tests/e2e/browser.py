"""Drives headless Chromium over its debugging pipe, with real input events and no network."""

import base64
import json
import os
import select
import subprocess

ENTER, TAB = ("Enter", 13, "\r"), ("Tab", 9, "")
LONGEST_SILENCE = 120


class Browser:
    def __init__(self, profile, zone):
        command = ["unshare", "--net", "chromium", "--headless", "--disable-gpu"]
        command += ["--no-sandbox"] if os.geteuid() == 0 else []
        command += ["--remote-debugging-pipe", f"--user-data-dir={profile}", "about:blank"]
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *command],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            env={**os.environ, "TZ": zone},
        )
        self.sent, self.unread, self.events, self.session = 0, b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **target, flatten=True)
        self.call("Page.enable")
        self.call("Runtime.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def close(self):
        self.process.stdin.close()
        self.process.wait(LONGEST_SILENCE)
        self.process.stdout.close()

    def _receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], LONGEST_SILENCE)[0]
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium ended"
            self.unread += more
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        assert message.get("method") != "Runtime.exceptionThrown", message["params"]
        self.events.append(message.get("method"))
        return message

    def call(self, method, **params):
        self.sent += 1
        request = {"id": self.sent, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        while (message := self._receive()).get("id") != self.sent:
            pass
        assert "error" not in message, message
        return message["result"]

    def open(self, page, fragment="", width=1100, dark=False):
        size = {"width": width, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.call("Emulation.setEmulatedMedia", features=[scheme])
        for url in ("about:blank", f"file://{page}{fragment}"):
            self.events.clear()
            self.call("Page.navigate", url=url)
            while "Page.loadEventFired" not in self.events:
                self._receive()

    def evaluate(self, script):
        answer = self.call(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, value="node.innerText"):
        nodes = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{nodes}.map((node) => {value})")

    def boxes(self, selector):
        return self.each(selector, "node.getBoundingClientRect().toJSON()")

    def _settle(self):
        """Events such as toggle and hashchange come in a later task."""
        self.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done)))")

    def point_at(self, selector, across=0.5):
        self.evaluate(
            f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'center'}})"
        )
        box = self.boxes(selector)[0]
        place = {"x": box["x"] + across * box["width"], "y": box["y"] + box["height"] / 2}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        self._settle()
        return place

    def click(self, selector):
        place = self.point_at(selector)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)
        self._settle()

    def press(self, key):
        name, code, text = key
        for kind in ("keyDown", "keyUp"):
            self.call(
                "Input.dispatchKeyEvent", type=kind, key=name, windowsVirtualKeyCode=code, text=text
            )
        self._settle()

    def type(self, text):
        self.call("Input.insertText", text=text)

    def sheets(self):
        """The text of each sheet of Letter paper."""
        pdf = base64.b64decode(self.call("Page.printToPDF")["data"])
        text = subprocess.check_output(["pdftotext", "-layout", "-", "-"], input=pdf)
        return [" ".join(sheet.split()) for sheet in text.decode().split("\f")]

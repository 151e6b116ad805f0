"""Headless Chromium, driven through its DevTools pipe. It can resolve no name, so it reaches no host."""

import base64
import json
import os
import select
import subprocess
from pathlib import Path

FLAGS = "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --no-first-run --disable-background-networking"
FLAGS += " --disable-component-update --hide-scrollbars --no-proxy-server --remote-debugging-pipe"


class Browser:
    def __init__(self, folder):
        self.folder = folder
        self.events = []
        self.unread = b""
        self.calls = 0
        self.session = None

    def __enter__(self):
        # It takes commands on descriptor 3, and answers on 4.
        command = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *FLAGS.split()]
        command += [f"--user-data-dir={self.folder}/profile", "--host-resolver-rules=MAP * ~NOTFOUND"]
        env = {"PATH": os.defpath, "HOME": str(self.folder)}
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=env)
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in ["Page", "Network", "Log", "Runtime"]:
            self.call(f"{domain}.enable")
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.communicate(timeout=60)

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium does not answer"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method, **params):
        self.calls += 1
        request = {"id": self.calls, "method": method, "params": params}
        self.process.stdin.write(
            json.dumps(request | ({"sessionId": self.session} if self.session else {})).encode() + b"\0"
        )
        while (answer := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def open(self, source):
        """Asserts that the page asks for nothing but itself, and that the browser has no complaint."""
        path = self.folder / f"page{self.calls}.html"
        path.write_text(source)
        self.events.clear()
        self.call("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        assert self.evaluate("document.title").startswith("cuwhy ")
        assert [one["request"]["url"] for one in self.seen("Network.requestWillBeSent")] == [path.as_uri()]
        assert self.seen("Log.entryAdded") + self.seen("Runtime.exceptionThrown") == []

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def view(self, width, theme):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": theme}])

    def screenshot(self, path):
        picture = self.call("Page.captureScreenshot", captureBeyondViewport=True)["data"]
        Path(path).write_bytes(base64.b64decode(picture))

"""The files through which the plugin's processes and `cuwhy run --answer-in` talk."""

from __future__ import annotations

import signal

# By name, since the running test may have replaced them in their modules.
from io import FileIO
from json import dumps, loads
from os import F_OK, access, kill, rename
from pathlib import Path
from time import sleep
from typing import Any, TypedDict


class Failure(TypedDict):
    """One kind of failed call, or of overrun, in one process."""

    id: str
    severity: str
    summary: str
    text: str
    process: int
    worker: str
    driver_started: bool
    code: int  # the driver's result
    is_sticky: bool  # every later CUDA call in its process fails too
    time: float
    count: int
    ended_at: float  # of the object that it used; 0 if that was alive


class Answer(TypedDict):
    pid: int
    failures: list[Failure]
    lost: int


class Folder:
    def __init__(self, path: str) -> None:
        self.path = Path(path)
        self._is_answered = True

    def last_answer(self) -> Answer:
        with FileIO(self.path / "answer.json") as file:
            answer: Answer = loads(file.read())
        return answer

    def ask(self, worker: str = "", assertions: str = "") -> Answer:
        """All that has failed up to now."""
        if not self._is_answered:
            raise TimeoutError("cuwhy does not answer")
        question, draft = self.path / f"ask-{worker}", self.path / f"draft-{worker}"
        with FileIO(draft, "w") as file:
            file.write(assertions.encode(errors="replace"))
        rename(draft, question)
        kill(self.last_answer()["pid"], signal.SIGCHLD)
        # The clock is of no use here, since a test may have frozen it.
        pause, waited, patience = 0.0001, 0.0, 30
        while access(question, F_OK):
            if waited > patience:
                self._is_answered = False
                raise TimeoutError("cuwhy does not answer")
            sleep(pause)
            waited += pause
            pause = min(pause * 1.3, 0.05)
        return self.last_answer()

    def append(self, journal: str, entry: Any) -> None:
        """Written at once, so that it outlives a crash."""
        with FileIO(self.path / journal, "a") as file:
            file.write(f"{dumps(entry, default=str)}\n".encode())

    def entries(self, journal: str) -> list[Any]:
        file = self.path / journal
        # The last line is empty, or was cut short.
        return [loads(line) for line in file.read_text().split("\n")[:-1]] if file.exists() else []

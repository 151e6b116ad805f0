"""Starting holders of a GPU, and reading what cuwhy says of them."""

import subprocess
import time
from pathlib import Path


class Holders:
    """Runs tests/programs/holder.cpp. All that it starts ends when its standard input is closed."""

    def __init__(self):
        self.started = []

    def start(self, command, **options):
        """The pids of the processes that remain, the oldest first."""
        process = subprocess.Popen(
            [str(word) for word in command], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options
        )
        self.started.append(process)
        pids = [int(process.stdout.readline()) for _ in range(self.count_remaining(command))]
        return sorted(pids)

    @staticmethod
    def count_remaining(command):
        return sum(word in ("fork", "detach") for word in command) + ("exit" not in command)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.started:
            process.stdin.close()
        for process in self.started:
            process.wait(timeout=30)
            process.stdout.close()


def alive(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def children(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)
    return result


def states(outcome, gpu=0):
    return {holder["pid"]: holder["state"] for holder in outcome.report["gpus"][gpu]["holders"]}


def actions(outcome):
    return {step["pid"]: step["action"] for step in outcome.report["plan"]}

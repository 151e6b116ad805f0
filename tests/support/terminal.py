"""Reading what a program shows on a terminal."""

import os
import select
import time


def read_until(terminal, text):
    """All that is sent up to that text. The deadline is for a text that never comes, and is no speed target."""
    screen, deadline = b"", time.monotonic() + 120
    while text.encode() not in screen:
        left = deadline - time.monotonic()
        assert left > 0, screen
        if select.select([terminal], [], [], left)[0]:
            screen += os.read(terminal, 4096)
    return screen

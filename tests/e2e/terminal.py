"""A real terminal, whose screen a test can read."""

import re
from contextlib import suppress

from fslab import LabError
from fslab.system import run, wait_for


class Terminal:
    def __init__(self, folder):
        self.tmux = ["env", "LC_ALL=C.UTF-8", "tmux", "-S", folder / "tmux", "-f", "/dev/null"]

    def __call__(self, *words):
        return run([*self.tmux, *words])

    def shows(self, pattern):
        with suppress(LabError):
            wait_for(pattern, lambda: re.search(pattern, self("capture-pane", "-p"), re.DOTALL), 9)
        screen = self("capture-pane", "-p")
        assert re.search(pattern, screen, re.DOTALL), screen
        return screen

"""A progress bar on standard error, where that is a terminal."""

import sys
import time

REDRAW = 0.1  # seconds


class Progress:
    """It has no thread of its own, which a forked worker could deadlock on."""

    def __init__(self, total: int) -> None:
        self._bar, self._drawn = None, 0.0
        if total > 1 and sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                "files",
                progress.TimeRemainingColumn(),
                console=Console(stderr=True),
                auto_refresh=False,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._task = self._bar.add_task("", total=total)

    def show(self, done: int) -> None:
        if self._bar:
            self._bar.update(self._task, completed=done)
            self._bar.start()
            if time.monotonic() > self._drawn + REDRAW:
                self._bar.refresh()
                self._drawn = time.monotonic()

    def hide(self) -> None:
        if self._bar:
            self._bar.stop()

"""Work in bounded blocks, on threads when asked."""

import threading
from collections import deque
from collections.abc import Callable

from pqdcore._utils.checks import require_workers

TURNS = 4


def run_blocks(work: Callable[[slice], object], count: int, *, block: int, workers: int = 1) -> None:
    """Call `work` on slices of at most `block` items that together cover `range(count)`.

    The threads last for one call, because a pool that outlives a `fork` hangs in the child. The caller is one
    of them, so no time is lost while the others wake.
    """
    require_workers(workers)
    # Several turns a worker even out their loads, but a very small turn costs more than it saves.
    size = max(1, block if workers == 1 else min(block, max(block // TURNS, -(-count // (TURNS * workers)))))
    starts = range(0, count, size)
    if workers == 1 or len(starts) < 2:
        for start in starts:
            work(slice(start, min(start + size, count)))
        return

    pending, errors = deque(starts), dict[int, BaseException]()

    def take_turns() -> None:
        while not errors:
            try:
                start = pending.popleft()
            except IndexError:
                return
            try:
                work(slice(start, min(start + size, count)))
            except BaseException as error:
                errors[start] = error

    helpers = [threading.Thread(target=take_turns) for _ in range(min(workers, len(starts)) - 1)]
    try:
        for helper in helpers:
            helper.start()
        take_turns()
    finally:
        pending.clear()
        for helper in filter(threading.Thread.is_alive, helpers):
            helper.join()
    if errors:
        raise errors[min(errors)]  # the one that a single worker would have met

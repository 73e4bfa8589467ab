"""Work in bounded blocks, on threads when asked."""

from collections.abc import Callable
from numbers import Integral

from pqdcore.errors import PQDError


def require_workers(workers: object) -> None:
    if not isinstance(workers, (int, Integral)) or workers < 1:
        raise PQDError(f"workers is {workers!r}. Give a whole number, 1 or more.")


def run_blocks(work: Callable[[slice], object], count: int, *, block: int, workers: int = 1) -> None:
    """Call `work` on slices of at most `block` items that together cover `range(count)`.

    The pool lasts for one call, because a pool that outlives a `fork` hangs in the child.
    """
    require_workers(workers)
    size = max(1, min(block, -(-count // workers)))
    blocks = [slice(start, min(start + size, count)) for start in range(0, count, size)]
    if workers == 1 or len(blocks) < 2:
        for part in blocks:
            work(part)
        return

    from concurrent.futures import ThreadPoolExecutor  # Slow to import, and most calls need no threads.

    with ThreadPoolExecutor(min(workers, len(blocks))) as pool:
        list(pool.map(work, blocks))

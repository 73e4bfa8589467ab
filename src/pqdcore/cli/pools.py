"""Where the command line sends its files: to this machine's cores, or to a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any

from pqdcore._utils.checks import require_module
from pqdcore.errors import PQDError


class Processes(Executor):
    """A process pool that outlives the death of a worker, and that stops at once when it is shut down."""

    def __init__(self, workers: int) -> None:
        self._workers = min(workers, 61) if os.name == "nt" else workers  # the most that Windows can wait on
        self._others = set(multiprocessing.active_children())
        self._pool = self._new_pool()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        try:
            task = self._pool.submit(function, *arguments, **options)
        except BrokenExecutor:
            self._pool = self._new_pool()
            task = self._pool.submit(function, *arguments, **options)
        # `shutdown` fails every task, and before Python 3.12 a cancelled one then prints a traceback.
        task.cancel = lambda: False  # type: ignore[method-assign]
        return task

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for worker in set(multiprocessing.active_children()) - self._others:
            worker.terminate()
        # A worker may die halfway through sending a result. The pool would wait for the rest for ever,
        # unless this process closes its own end of that pipe, for which there is no public call.
        if results := self._pool._result_queue:
            results._writer.close()  # type: ignore[attr-defined]
        self._pool.shutdown(wait)

    def _new_pool(self) -> ProcessPoolExecutor:
        return ProcessPoolExecutor(self._workers, initializer=_follow_parent)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, however that happens."""

    def wait() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    distributed = require_module("distributed", "--scheduler", "dask")
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # It logs a lost link as a traceback.
    try:
        client = distributed.Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise PQDError(f"cannot reach a Dask scheduler at {address} ({error}); check the address") from error
    with client:
        try:
            yield client.get_executor(pure=False)
        except Exception as error:
            if client.status == "running":
                raise
            raise PQDError(f"lost the Dask scheduler at {address}; the results so far are kept") from error

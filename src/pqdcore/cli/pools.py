"""Where the command line sends its files: to this machine's cores, or to a Dask cluster."""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from typing import Any

import loky

from pqdcore._utils.checks import require_module
from pqdcore.cli.common import uninterrupted
from pqdcore.errors import PQDError

MAX_WINDOWS_WORKERS = 60  # Windows cannot wait on more processes than this.
FEEDER_SECONDS = 0.5  # It ends at once, unless it is stuck in writing to a worker that was killed.


class Processes(Executor):
    """A process pool that outlives the death of a worker, and that stops at once when it is shut down."""

    def __init__(self, workers: int) -> None:
        self._workers = min(workers, MAX_WINDOWS_WORKERS) if os.name == "nt" else workers
        self._pool = self._new_pool()

    def submit(self, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Future[Any]:
        with _sheltered():
            try:
                task = self._pool.submit(function, *arguments, **options)
            except BrokenExecutor:
                self._pool = self._new_pool()
                task = self._pool.submit(function, *arguments, **options)
        # `shutdown` fails every task, which prints a traceback for one that was cancelled before.
        task.cancel = lambda: False
        return task

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        with uninterrupted():
            self._pool.shutdown(wait, kill_workers=True)
            # The thread that feeds the workers frees their semaphores. Cut off at exit, it leaves a warning.
            for thread in threading.enumerate() if wait else ():
                if thread.name == "QueueFeederThread":
                    thread.join(FEEDER_SECONDS)

    def _new_pool(self) -> loky.ProcessPoolExecutor:
        # Python's own way to start a process is several times quicker than loky's.
        context = multiprocessing.get_context()
        with uninterrupted():
            return loky.ProcessPoolExecutor(self._workers, context=context, initializer=_follow_parent)


@contextmanager
def _sheltered() -> Iterator[None]:
    """Hold back Ctrl-C while workers start. They inherit the mask, so none dies of it with a traceback."""
    with uninterrupted():
        if not hasattr(signal, "pthread_sigmask"):
            yield
            return
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
        try:
            yield
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end when it does, however that happens."""

    def wait() -> None:
        multiprocessing.parent_process().join()  # type: ignore[union-attr]
        os._exit(1)

    # loky would turn it on, which kills a worker whose standard error is no file, as in a notebook.
    os.environ.setdefault("PYTHONFAULTHANDLER", "0")
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=wait, daemon=True).start()


@contextmanager
def cluster(address: str) -> Iterator[Executor]:
    distributed = require_module("distributed", "--scheduler", "dask")
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # It logs a lost link as a traceback.
    try:
        client = distributed.Client(address, timeout=10)
    except (OSError, ValueError) as error:
        raise PQDError(f"cannot reach a Dask scheduler at {address} ({error}); check the address") from error
    with client:
        try:
            yield client.get_executor(pure=False)
        except Exception as error:
            if client.status == "running":
                raise
            raise PQDError(f"lost the Dask scheduler at {address}; the results so far are kept") from error

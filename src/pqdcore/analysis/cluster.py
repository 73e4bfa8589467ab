"""Checks on a Dask cluster, which otherwise hides a missing package or waits for a worker in silence."""

from collections.abc import Callable
from concurrent.futures import Executor, Future, wait
from typing import Any

import pqdcore
from pqdcore.errors import PQDError

LOOK_SECONDS = 5.0  # A cluster that gives no result is checked this often. Each check asks every worker.


class Watch:
    """Refuses a cluster that lacks this version of pqdcore, and warns whenever it has no worker."""

    def __init__(self, executor: Executor | None, warn: Callable[[str], None]) -> None:
        self._client = _client_of(executor)
        self._warn = warn
        self._idle = False
        self._look()

    def wait(self, task: Future[Any]) -> None:
        """Workers come and go, so the checks are repeated while a task is slow."""
        while self._client and not task.done():
            if wait([task], LOOK_SECONDS).not_done:
                self._look()

    def _look(self) -> None:
        if not self._client or self._client.status != "running":
            return

        def installed() -> str | None:  # Being local, it travels whole, and runs where pqdcore is missing.
            try:
                return __import__("pqdcore").__version__
            except ImportError:
                return None

        try:
            versions = {"scheduler": self._client.run_on_scheduler(installed)}
            workers = self._client.run(installed, on_error="ignore")
        except OSError:  # Dask cancels the tasks of a scheduler that is lost.
            return
        versions |= {f"worker {address}": version for address, version in workers.items()}
        wanted = pqdcore.__version__
        for name, version in versions.items():
            if version != wanted:
                raise PQDError(
                    f"the Dask {name} has {f'pqdcore {version}' if version else 'no pqdcore'}; "
                    f"install pqdcore {wanted} for the scheduler and every worker, and restart them"
                )
        if not workers and not self._idle:
            self._warn(f"the Dask cluster has no worker; waiting for one that has pqdcore {wanted}")
        self._idle = not workers


def _client_of(executor: Executor | None) -> Any:
    """Dask's current client, for one of Dask's executors. They have no public way to their own client."""
    if type(executor).__module__.partition(".")[0] != "distributed":
        return None
    from distributed import Client

    try:
        return Client.current()
    except ValueError:  # The executor's client was not made the default one.
        return None

"""Many files, in a stable order, in this process or on any executor."""

from __future__ import annotations

import logging
import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, Unpack

import pqdcore
from pqdcore import io
from pqdcore.analysis.options import Keywords, Options
from pqdcore.analysis.whole import analyze_recording
from pqdcore.errors import PQDError
from pqdcore.io import PathLike
from pqdcore.io.folders import (
    OWN_TABLES,
    expand,
    recording_files,
    refuse_own_table,
    stamp,
    stored_size,
    without_own_tables,
)
from pqdcore.recording import fingerprint
from pqdcore.report import Refusal, Report

_LOG = logging.getLogger("pqdcore")

Result = Report | Refusal
NamedPath = tuple[str, str]
"""A file as the user named it, and as a worker in another folder can find it."""

GROUP_FILES = 16  # Small files travel together, since a task costs about as much as one of them.
GROUP_BYTES = 1 << 21
AHEAD = 512  # So many tasks are in flight, which keeps a cluster busy behind one slow file.


def analyze_all(
    paths: PathLike | Iterable[PathLike],
    *,
    executor: Executor | None = None,
    **options: Unpack[Keywords],
) -> Batch:
    """Analyse each recording of many files on its own.

    Parameters
    ----------
    paths : path, or several
        Files, folders or patterns. A search passes over the tables that pqdcore wrote, and logs a warning.
    executor : concurrent.futures.Executor, optional
        Shares the files among its workers. Without one, they are analysed in this process.
    **options
        Those of `analyze`. One that no file could use is refused at once.

    Returns
    -------
    Batch
        An iterator of a `Report` for each recording and a `Refusal` for each bad one. They come as they are
        ready, but always in the same order.

    Examples
    --------
    >>> for result in pqdcore.analyze_all("records", nominal=230):  # doctest: +SKIP
    ...     print(result.source, isinstance(result, pqdcore.Refusal))
    """
    checked = Options.of(**options)
    return Batch(file_names(paths), executor, checked)


def file_names(paths: PathLike | Iterable[PathLike]) -> list[str]:
    """The files that some files, folders or patterns stand for."""
    given = [paths] if isinstance(paths, str | os.PathLike) else paths
    named = [os.fspath(path) for path in given]
    files, notes = without_own_tables(expand(named), named)
    for note in notes:
        _LOG.warning(note)
    return files


class Batch(Iterator[Result]):
    """The results of `analyze_all`. `files` counts the files, and `done` those that have been answered."""

    def __init__(
        self,
        names: Sequence[str],
        executor: Executor | None,
        options: Options,
        warn: Callable[[str], None] = _LOG.warning,
    ) -> None:
        self.files = len(names)
        self.done = 0
        self._executor = executor
        self._options = options
        self._warn = warn
        self._matched: set[int] = set()
        """The entries of the site file that some recording has matched."""
        self._watch = _DaskWatch(executor, warn)
        self._broken: BrokenExecutor | None = None
        # A short list is spread thinly, so that every worker gets some of it.
        most = min(GROUP_FILES, 1 + len(names) // 64) if executor else 1
        self._groups = _groups([(name, os.path.abspath(name)) for name in names], most)
        self._tasks: deque[tuple[list[NamedPath], Future[list[Result]]]] = deque()
        self._ready: deque[Result] = deque()

    def __next__(self) -> Result:
        while not self._ready:
            if not self._collect():
                self._name_unused_entries()
                raise StopIteration
        result = self._ready.popleft()
        station = result.station if isinstance(result, Report) else ""
        self._matched.update(self._options.site.matching(result.source, station))
        return result

    def stop(self) -> list[Result]:
        """Cancel what remains. Returns the results that were finished but not yet given."""
        finished = list(self._ready)
        self._groups = iter(())
        for _, task in self._tasks:
            if task.done() and not task.cancelled() and not task.exception():
                finished += task.result()
            task.cancel()
        self._ready.clear()
        self._tasks.clear()
        return finished

    def __del__(self) -> None:
        for _, task in getattr(self, "_tasks", ()):
            task.cancel()

    def _name_unused_entries(self) -> None:
        """Only the whole run shows that an entry of the site file is for no recording."""
        site = self._options.site
        if self.done == self.files:
            for note in site.notes(self._matched):
                self._warn(note)
        self._matched.update(range(len(site.entries)))

    def _collect(self) -> bool:
        """Make the results of the next group of files ready. Returns whether there was one."""
        executor = self._executor
        if not executor:
            group = next(self._groups, [])
            self._ready += _analyze_files(group, self._options)
            self.done += len(group)
            return bool(group)
        for group in islice(self._groups, AHEAD - len(self._tasks)):
            self._tasks.append((group, self._submit(executor, group)))
        if not self._tasks:
            return False
        group, task = self._tasks[0]
        self._watch.wait(task)
        try:
            results = task.result()
        except Exception:  # The worker died, through one of these files or not. Each gets a second try.
            _require_wanted(task)
            results = [result for file in group for result in self._retry(executor, file)]
            if not self._broken:
                self._resubmit(executor)
        self._tasks.popleft()
        self._ready += results
        self.done += len(group)
        return True

    def _resubmit(self, executor: Executor) -> None:
        """A process pool fails all its tasks when one worker dies."""
        for place, (group, task) in enumerate(list(self._tasks)):
            if place and task.done() and not task.cancelled() and task.exception():
                self._tasks[place] = group, self._submit(executor, group)

    def _retry(self, executor: Executor, file: NamedPath) -> list[Result]:
        task = self._submit(executor, [file])
        self._watch.wait(task)
        try:
            return task.result()
        except Exception as error:
            _require_wanted(task)
            cause = f"{type(error).__name__}: {error}"
            if self._broken:
                return [
                    Refusal(file[0], f"a worker died and broke the pool ({cause}); try again in a new pool")
                ]
            return [Refusal(file[0], f"its worker failed twice ({cause}); analyse it alone")]

    def _submit(self, executor: Executor, files: list[NamedPath]) -> Future[list[Result]]:
        """A pool that takes no more fails the task, so that what it finished is still given in its turn."""
        try:
            return executor.submit(_analyze_files, files, self._options)
        except BrokenExecutor as error:
            self._broken = error
            task = Future[list[Result]]()
            task.set_exception(error)
            return task


def _require_wanted(task: Future[list[Result]]) -> None:
    """Dask cancels every task when it loses its scheduler, and a second try would wait for ever."""
    if task.cancelled():
        raise PQDError("the executor cancelled the remaining files; check that it is still running")


def _groups(files: list[NamedPath], most: int) -> Iterator[list[NamedPath]]:
    group = []
    size = 0
    for file in files:
        group.append(file)
        size += stored_size(file[1]) if most > 1 else 0
        if len(group) == most or size > GROUP_BYTES:
            yield group
            group = []
            size = 0
    if group:
        yield group


def _analyze_files(files: list[NamedPath], options: Options) -> list[Result]:
    return [result for name, path in files for result in _analyze_file(name, path, options)]


def _analyze_file(name: str, path: str, options: Options) -> Iterator[Result]:
    try:
        require_matched(name, path)
        seen = stamp(path)
        recordings = io.open_recordings(path, fs=options.fs, encoding=options.encoding)
    except Exception as error:
        yield refusal(name, error)
        return
    for index, recording in enumerate(recordings):
        source = name + recording.name.removeprefix(path)
        try:
            report = analyze_recording(recording, options.for_recording(recording))
            reopen = partial(io.reopen, path, index, options.fs, options.encoding, seen)
            yield replace(report, source=source, reopen=reopen, fingerprint=fingerprint(recording))
        except Exception as error:
            yield refusal(source, error)


def require_matched(name: str, path: str, unreadable: Collection[str] = OWN_TABLES) -> None:
    """Refuse a name that stands for no recording. `path` is `name` made absolute.

    `unreadable` are the kinds of pqdcore's own tables that the caller cannot use.
    """
    refuse_own_table(path, unreadable)
    if os.path.isdir(path) and not recording_files(path):
        raise PQDError(f"the folder holds no recordings; they end in {', '.join(io.SUFFIXES)}")
    if not os.path.exists(path) and "*" in name:
        raise PQDError(f"the pattern matches no recording; they end in {', '.join(io.SUFFIXES)}")


def refusal(source: str, error: Exception) -> Refusal:
    """The `error` that a `source` raised, as a result. Whatever one file does, the others go on."""
    if isinstance(error, PQDError):
        return Refusal(source, str(error))
    cause = "out of memory" if isinstance(error, MemoryError) else f"{type(error).__name__}: {error}"
    return Refusal(source, f"the analysis failed ({cause})")


LOOK_SECONDS = 5.0  # A cluster that gives no result is checked this often. Each check asks every worker.


class _DaskWatch:
    """Refuses a cluster that lacks this version of pqdcore, and warns whenever it has no worker.

    Dask would hide a missing package, and wait for a worker in silence.
    """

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

"""Speed is a ratio to a peer timed in the same run, on one BLAS thread."""

import json
from pathlib import Path
from time import perf_counter

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from pqdcore import _kernels

RESULTS = pytest.StashKey[dict]()
SAVED = pytest.StashKey[dict]()
NOISE = 0.2  # A ratio must fall by more than this share to count as a regression.


def pytest_addoption(parser):
    parser.addoption("--against", type=Path, help="compare the ratios with a run saved by --benchmark-json")


def pytest_configure(config):
    config.stash[RESULTS], config.stash[SAVED] = {}, {}
    if path := config.getoption("against", None):
        saved = {run["name"]: run["extra_info"] for run in json.loads(path.read_text())["benchmarks"]}
        if other := {info["cpu_level"] for info in saved.values()} - {_kernels.LEVEL}:
            raise pytest.UsageError(
                f"{path} was run at CPU level {other.pop()}, and this is {_kernels.LEVEL}"
            )
        config.stash[SAVED] = {name: info["ratio"] for name, info in saved.items()}


def seconds(call):
    start = perf_counter()
    call()
    return perf_counter() - start


@pytest.fixture
def record_ratio(benchmark, request):
    """`record_ratio(ours, peers)` keeps two times in seconds, for the summary and for `--against`."""

    def record(best, peer_best):
        if not benchmark.disabled:
            benchmark.extra_info.update(
                ratio=peer_best / best, peer_seconds=peer_best, cpu_level=_kernels.LEVEL
            )
            request.config.stash[RESULTS][request.node.name] = best, peer_best

    return record


@pytest.fixture
def versus(benchmark, record_ratio):
    """`versus(ours, peer)` checks that the two calls agree, then records how many times faster ours is.

    Where their results differ in kind, `check(ours, peers)` takes the place of that comparison.
    """

    def compare(ours, peer, *, tolerance=1e-9, check=None, rounds=15):
        with threadpool_limits(1):
            if check:
                check(ours(), peer())
            else:
                np.testing.assert_allclose(ours(), peer(), rtol=tolerance, atol=tolerance)
            if benchmark.disabled:
                return benchmark(ours)
            # Rounds alternate with the peer's, so that a busy spell slows both.
            peer_times = []
            benchmark.pedantic(ours, setup=lambda: peer_times.append(seconds(peer)), rounds=rounds)
        record_ratio(benchmark.stats["min"], min(peer_times))

    return compare


def regressions(config):
    saved, results = config.stash[SAVED], config.stash[RESULTS]
    return [name for name, (ours, peer) in results.items() if peer / ours < (1 - NOISE) * saved.get(name, 0)]


def pytest_sessionfinish(session):
    if regressions(session.config):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter, config):
    if results := config.stash[RESULTS]:
        terminalreporter.section(f"best time beside the peer's, CPU level {_kernels.LEVEL}")
    for name, (ours, peer) in results.items():
        line = f"{name:<48}{ours * 1e3:10.3f} ms{peer * 1e3:10.3f} ms{peer / ours:8.2f}x"
        if name in config.stash[SAVED]:
            line += f"  was {config.stash[SAVED][name]:.2f}x" + "  SLOWER" * (name in regressions(config))
        terminalreporter.line(line)

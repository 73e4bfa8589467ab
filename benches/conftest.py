"""Speed is a ratio to a peer timed in the same run, on one BLAS thread."""

from time import perf_counter

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from pqdcore import _kernels

RATIOS = pytest.StashKey[list]()


def seconds(call):
    start = perf_counter()
    call()
    return perf_counter() - start


@pytest.fixture
def versus(benchmark, request):
    """`versus(ours, peer)` checks that the two calls agree, then records how many times faster ours is."""

    def compare(ours, peer, *, tolerance=1e-9, rounds=15):
        peer_times = []
        with threadpool_limits(1):
            np.testing.assert_allclose(ours(), peer(), rtol=tolerance, atol=tolerance)
            # Rounds alternate with the peer's, so that a busy spell slows both.
            benchmark.pedantic(ours, setup=lambda: peer_times.append(seconds(peer)), rounds=rounds)
        if benchmark.disabled:
            return
        best, peer_best = benchmark.stats["min"], min(peer_times)
        benchmark.extra_info.update(ratio=peer_best / best, peer_seconds=peer_best, cpu_level=_kernels.LEVEL)
        request.config.stash.setdefault(RATIOS, []).append((request.node.name, best, peer_best))

    return compare


def pytest_terminal_summary(terminalreporter, config):
    if RATIOS in config.stash:
        terminalreporter.section(f"best time beside the peer's, CPU level {_kernels.LEVEL}")
        for name, ours, peer in config.stash[RATIOS]:
            terminalreporter.line(f"{name:<52}{ours * 1e3:10.3f} ms{peer * 1e3:10.3f} ms{peer / ours:8.1f}x")

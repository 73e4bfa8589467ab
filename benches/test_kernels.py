"""Each kernel's own time within real jobs, beside NumPy reading 100 MB. It serves to track regressions."""

import pytest

import kernel_times


@pytest.fixture(scope="module")
def runs(request):
    rounds = 1 if request.config.getoption("benchmark_disable") else 10
    return [(kernel_times.run_jobs()[0], 1e8 / kernel_times.reading_rate()) for _ in range(rounds)]


@pytest.mark.parametrize("kernel", kernel_times.KERNELS)
def test_kernel(benchmark, record_ratio, runs, kernel):
    own = benchmark.pedantic(lambda: min(seconds[kernel] for seconds, _ in runs))
    assert own > 0, "no job calls this kernel; add one to kernel_times.jobs"
    record_ratio(own, min(reading for _, reading in runs))

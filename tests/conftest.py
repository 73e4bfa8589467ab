import pytest

from pqdcore import _kernels


@pytest.fixture(params=_kernels.LEVELS)
def cpu_level(request, monkeypatch):
    """Run the test once on each build of the kernels that this machine can run."""
    monkeypatch.setattr(_kernels, "LEVEL", request.param)
    return request.param

import os
import platform
import subprocess
import sys
from pathlib import Path

import pytest

from pqdcore import _kernels
from pqdcore.errors import PQDError


def run(code, cpu):
    command = [sys.executable, "-c", f"import sys; from pqdcore import _kernels; {code}"]
    return subprocess.check_output(command, env=os.environ | {"PQDCORE_CPU": cpu}, text=True).strip()


def test_the_fastest_level_is_the_default_and_loads_only_when_used():
    code = "print(_kernels.LEVEL, any('_kernels.fista' in name for name in sys.modules))"
    assert run(code, cpu="") == f"{_kernels.LEVELS[-1]} False"


def test_the_environment_overrides_the_level():
    assert run("print(_kernels.fista.__name__)", cpu="baseline") == "pqdcore._kernels.fista_baseline"


def test_the_fixture_switches_builds(cpu_level):
    assert _kernels.dense.__name__.endswith(cpu_level)


def test_a_level_that_cannot_run_is_refused(cpu_level):
    _kernels.use("avx1024")
    with pytest.raises(PQDError, match=r"PQDCORE_CPU.*baseline"):
        _ = _kernels.dense


def test_an_unknown_kernel_is_a_missing_attribute():
    assert not hasattr(_kernels, "nonesuch")


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc/cpuinfo")
def test_the_probe_agrees_with_the_operating_system():
    # Under qemu-user that file describes the host.
    flags = set(Path("/proc/cpuinfo").read_text().split()) if platform.machine() == "x86_64" else set()
    assert ("avx2" in _kernels.LEVELS) == ({"avx2", "fma", "bmi1", "bmi2"} <= flags)
    assert ("avx512" in _kernels.LEVELS) == ({f"avx512{x}" for x in ("f", "cd", "bw", "dq", "vl")} <= flags)

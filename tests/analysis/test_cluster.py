"""Dask clusters that lack something. The real ones listen only on this machine."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager

import pytest
from distributed import Client, LocalCluster

import pqdcore
from archives import write_archive
from pqdcore import PQDError, analyze_all
from pqdcore.cli import main

LOCAL = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50, "processes": False}
HIDDEN = "import sys; sys.modules['pqdcore'] = None"
OLDER = "import pqdcore; pqdcore.__version__ = '0.0.1'"


@contextmanager
def node(preamble, role, *arguments):
    program = f"{preamble}; from distributed.cli.dask_{role} import main; main()"
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with subprocess.Popen(
        [sys.executable, "-c", program, *arguments, *local], stderr=subprocess.DEVNULL
    ) as one:
        try:
            yield
        finally:
            one.kill()


@pytest.fixture
def folder(tmp_path):
    return write_archive(tmp_path / "in", 2)


@pytest.mark.parametrize(("preamble", "has"), [(HIDDEN, "no pqdcore"), (OLDER, "pqdcore 0.0.1")])
def test_a_worker_without_this_version_is_named(folder, capsys, preamble, has):
    with (
        LocalCluster(n_workers=0, **LOCAL, protocol="tcp://") as local,
        Client(local) as client,
        node(preamble, "worker", local.scheduler_address, "--no-nanny"),
    ):
        client.wait_for_workers(1, timeout=30)
        with pytest.raises(PQDError, match=f"Dask worker tcp://127.0.0.1:.* has {has}; install"):
            analyze_all(folder, executor=client.get_executor(pure=False))
        assert main(["analyze", str(folder), "--scheduler", local.scheduler_address]) == 1
    assert f"has {has}; install pqdcore {pqdcore.__version__}" in capsys.readouterr().err


def test_a_scheduler_without_pqdcore_is_named(folder, tmp_path):
    file = str(tmp_path / "scheduler.json")
    with node(HIDDEN, "scheduler", "--port", "0", "--scheduler-file", file):
        deadline = time.monotonic() + 30
        while not os.path.exists(file):
            assert time.monotonic() < deadline
            time.sleep(0.05)
        with Client(scheduler_file=file) as client, pytest.raises(PQDError, match="scheduler has no pqdcore"):
            analyze_all(folder, executor=client.get_executor(pure=False))


def test_the_wait_for_a_worker_is_announced_once(folder, caplog, monkeypatch):
    monkeypatch.setattr("pqdcore.analysis.batch.LOOK_SECONDS", 0.05)
    with LocalCluster(n_workers=0, **LOCAL, protocol="tcp://") as local, Client(local) as client:
        results = analyze_all(folder, executor=client.get_executor(pure=False))
        assert "has no worker" in caplog.text
        with node("pass", "worker", local.scheduler_address, "--no-nanny"):
            assert list(results) == list(analyze_all(folder))
    assert caplog.text.count("has no worker") == 1

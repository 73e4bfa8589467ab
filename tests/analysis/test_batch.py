import os
import pickle
import signal
import threading
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context

import numpy as np
import pytest

import pqdcore
from archives import level_of, write_archive
from pqdcore import PQDError, Refusal, analyze_all


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_archive(tmp_path_factory.mktemp("archive"), 150)


@pytest.fixture(scope="module")
def serial(folder):
    return list(analyze_all(folder))


def test_a_folder_gives_each_recording_once_and_in_order(folder, serial):
    assert [report.source for report in serial] == [str(path) for path in sorted(folder.rglob("*.cfg"))]
    for number, report in enumerate(serial):
        (sag,) = report.events
        assert sag.magnitude == pytest.approx(level_of(number), abs=0.002)
    assert serial[7] == pqdcore.analyze(serial[7].source)


@pytest.mark.parametrize(
    "executor", [lambda: ThreadPoolExecutor(3), lambda: ProcessPoolExecutor(2, get_context("spawn"))]
)
def test_any_executor_gives_the_same(executor, folder, serial):
    with executor() as pool:
        assert list(analyze_all(folder, executor=pool)) == serial


def test_patterns_and_repeats(tmp_path, monkeypatch):
    monkeypatch.chdir(write_archive(tmp_path, 3))
    (tmp_path / "bay0" / "notes.pdf").touch()
    (tmp_path / "README.txt").write_text("Bay 0, January")
    wanted = [os.path.join("bay0", f"000{number}.cfg") for number in range(3)]
    for paths in ("**/*.cfg", "bay?/*", "bay*", ".", [wanted[0], "bay0", "bay0/0001.dat"]):
        assert [report.source for report in analyze_all(paths)] == wanted


def test_a_name_that_looks_like_a_pattern_is_taken_as_it_is(tmp_path):
    (report,) = analyze_all(write_archive(tmp_path / "[2030]", 1))
    assert report.events


def test_bad_files_are_refused_in_their_turn(tmp_path):
    write_archive(tmp_path, 3)
    (tmp_path / "bay0" / "0001.dat").unlink()
    (tmp_path / "empty").mkdir()
    results = list(analyze_all([tmp_path / "*.wav", tmp_path, tmp_path / "empty"]))
    assert [type(result).__name__ for result in results] == [
        "Refusal",
        "Report",
        "Refusal",
        "Report",
        "Refusal",
    ]
    for result, cause in zip(results[::2], ["matches no", "0001.dat", "holds no recordings"], strict=True):
        assert cause in result.reason


def test_a_fault_of_our_own_stops_only_its_file(tmp_path, monkeypatch):
    monkeypatch.setattr("pqdcore.analysis.whole.survey", lambda *_, **__: 1 / 0)
    results = list(analyze_all(write_archive(tmp_path, 2)))
    assert ["ZeroDivisionError" in result.reason for result in results] == [True, True]


def test_a_file_of_several_recordings(tmp_path):
    path, wave = tmp_path / "stack.npz", np.sin(np.arange(3200) * np.pi / 64)
    np.savez(path, records=np.array([1, 0, 2])[:, None, None] * wave, fs=6400)
    first, second, third = analyze_all(path)
    assert [result.source for result in (first, second, third)] == [f"{path}#{n}" for n in (1, 2, 3)]
    assert isinstance(second, Refusal)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(third)).reopen().samples[0], 2 * wave)
    with pytest.raises(PQDError, match=r"3 recordings.*analyze_all"):
        pqdcore.analyze(path)


def test_wrong_options_are_refused_before_any_work(folder):
    with pytest.raises(TypeError, match="nominl"):
        analyze_all(folder, nominl=230)
    with pytest.raises(PQDError, match=r"absent\.pqm"):
        analyze_all(folder, model="absent.pqm")


class StuckOnSecond(Executor):
    def __init__(self):
        self.tasks = []

    def submit(self, function, *arguments):
        self.tasks.append(task := Future())
        if len(self.tasks) != 2:
            task.set_result(function(*arguments))
        return task


def test_stop_gives_what_had_finished_behind_a_slow_file(tmp_path):
    executor = StuckOnSecond()
    results = analyze_all(write_archive(tmp_path, 4), executor=executor)
    assert [report.source[-8:-4] for report in (next(results), *results.stop())] == ["0000", "0002", "0003"]
    assert executor.tasks[1].cancelled()
    assert list(results) == []


def test_a_plain_pool_that_breaks_gives_what_it_finished_and_refuses_the_rest(folder, serial):
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as pool:
        worker = pool.submit(os.getpid).result()
        results = analyze_all(folder, executor=pool)
        found = [next(results)]
        os.kill(worker, signal.SIGTERM)
        found += results
    finished = sum(not isinstance(result, Refusal) for result in found)
    assert 0 < finished < len(serial)
    assert found[:finished] == serial[:finished]
    assert [result.source for result in found] == [report.source for report in serial]
    assert all(
        "a worker died" in one.reason and "BrokenProcessPool" in one.reason for one in found[finished:]
    )


def test_a_refusal_keeps_what_the_worker_raised(tmp_path):
    class Failing(Executor):
        def submit(self, function, *arguments):
            (task := Future()).set_exception(ImportError("no module named scipy"))
            return task

    (refusal,) = analyze_all(write_archive(tmp_path, 1), executor=Failing())
    assert "ImportError: no module named scipy" in refusal.reason


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
@pytest.mark.parametrize("pattern", ["", "**", "**/*", "**/*.cfg", "**/bay0/*.dat", "**/**/0*", "*/**/"])
@pytest.mark.parametrize("relative", [False, True])
def test_loops_of_links_give_each_file_once(tmp_path, monkeypatch, pattern, relative):
    monkeypatch.chdir(write_archive(tmp_path, 2))
    for name in ("0", "up"):
        (tmp_path / "bay0" / name).symlink_to(tmp_path)
    results = list(analyze_all(os.path.join("" if relative else tmp_path, pattern) or "."))
    assert [report.events[0].magnitude for report in results] == pytest.approx([0.2, 0.204], abs=0.002)


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_a_dask_worker_that_is_killed_loses_and_doubles_nothing(folder, serial, capsys):
    from distributed import Client, LocalCluster

    from pqdcore.cli import main

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
    }
    with LocalCluster(**options, silence_logs=50) as cluster, Client(cluster) as client:
        workers = client.run(os.getpid)
        results = analyze_all(folder, executor=client.get_executor(pure=False))
        found = [next(results)]
        address, busy = max(client.processing().items(), key=lambda item: len(item[1]))
        assert busy
        os.kill(workers[address], signal.SIGKILL)
        assert found + list(results) == serial
        assert address not in client.nthreads()

        assert (
            main(["analyze", str(folder / "bay0"), "--json", "--scheduler", cluster.scheduler_address]) == 0
        )
        assert len(capsys.readouterr().out.splitlines()) == 100


def test_a_lost_dask_scheduler_ends_the_run(folder):
    from distributed import LocalCluster

    from pqdcore.cli.pools import cluster

    local = LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", silence_logs=50)

    def run():
        with cluster(local.scheduler_address) as executor:
            threading.Timer(0.5, local.close).start()
            list(analyze_all(folder, executor=executor))

    with local, pytest.raises(pqdcore.PQDError, match="lost the Dask scheduler"):
        run()


def test_a_report_converts_to_a_data_frame(serial):
    table = serial[0].to_dataframe()
    (event,), (row,) = serial[0].events, table.to_dict("records")
    assert (row["kind"], row["magnitude"], row["channels"]) == ("sag", event.magnitude, "Va")
    assert (row["time"], row["inside_itic"], row["grade"]) == (event.time, False, event.grades["sag"])
    empty = pqdcore.analyze(np.sin(np.arange(3200) * np.pi / 64), fs=6400).to_dataframe()
    assert (len(empty), list(empty), empty["start"].dtype) == (0, list(table), float)

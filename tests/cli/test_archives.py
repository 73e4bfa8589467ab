import csv
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest

from archives import level_of, write_archive
from pqdcore import analyze_all
from pqdcore.analysis import batch
from pqdcore.cli.pools import Processes
from pqdcore.report.tables import csv_lines

posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture(scope="module")
def many(tmp_path_factory):
    return write_archive(tmp_path_factory.mktemp("many"), 400)


def command(*arguments):
    return [sys.executable, "-m", "pqdcore", "analyze", *map(str, arguments)]


def read_csv(path):
    with open(path, newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_all_cores_give_the_lines_of_one_and_go_on_past_a_bad_file(tmp_path):
    write_archive(tmp_path, 5)
    (tmp_path / "bay0" / "0002.cfg").write_text("nonsense")
    one, two = (
        subprocess.run(command(tmp_path, "--json", "--workers", workers), capture_output=True, text=True)
        for workers in (1, 2)
    )
    assert (one.returncode, len(one.stdout.splitlines()), one.stderr.count("\n")) == (1, 4, 1)
    assert "0002.cfg" in one.stderr
    assert (two.returncode, two.stdout, two.stderr) == (1, one.stdout, one.stderr)


def test_csv_and_json_lines(run):
    write_archive(Path(), 3)
    for _ in range(2):  # The second run finds the first one's results in the folder.
        assert run("analyze", ".", "--workers", 1, "-o", "events.csv", "--force")[:2] == (0, "")
    assert [float(row["magnitude"]) for row in read_csv("events.csv")] == pytest.approx(
        [level_of(number) for number in range(3)], abs=0.002
    )
    status, out, _ = run("analyze", "bay0", "--workers", 1, "-o", "events.JSONL", "--json")
    assert (status, Path("events.JSONL").read_text(), out.count("\n")) == (0, out, 3)


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["bay0", "-o", "old.csv"], 1, "--force"),
        (["bay0", "--html", "old.csv"], 1, "--force"),
        (["old.csv", "-o", "./old.csv", "--force"], 1, "both read and written"),
        (["bay0", "-o", "absent/new.csv"], 1, "folder is missing"),
        (["bay0", "-o", "old.csv", "--force", "--model", "absent.pqm"], 1, "absent.pqm"),
        (["bay0", "-o", "new.xlsx"], 2, ".csv or .jsonl"),
        (["--plot", "bay0/0000.cfg", "bay0"], 2, ".png"),
    ],
)
def test_no_file_is_overwritten_by_mistake(run, arguments, status, message):
    write_archive(Path(), 1)
    Path("old.csv").write_text("precious")
    returned, _, errors = run("analyze", *arguments)
    assert (returned, message in errors, Path("old.csv").read_text()) == (status, True, "precious")


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ("=1+1", "'=1+1"),
        (" @SUM(A1)", "' @SUM(A1)"),
        ("-2+3", "'-2+3"),
        ("a;+b", "a;'+b"),
        ("\t=1\r\n", "\\t=1\\r\\n"),
        ('Bay "A", L1-N', 'Bay "A", L1-N'),
    ],
)
def test_text_in_a_csv_stays_text(text, cell):
    assert list(csv.reader(csv_lines([[text, -1.5]]).splitlines())) == [[cell, "-1.5"]]


def test_names_stay_text_in_the_table_and_the_csv(run):
    write_archive(Path(), 1, ("=[red]Va\x1b[2J", "=[red]Vb\x1b[2J", "=[red]Vc\x1b[2J"), "@[b]\x07")
    out = run("analyze", "bay0")[1]
    assert ("=[red]Va\\x1b[2J" in out, "@[b]\\x07" in out, "\x1b" in out) == (True, True, False)
    run("analyze", "bay0", "-o", "events.csv")
    (row,) = read_csv("events.csv")
    assert (row["channels"], row["station"]) == ("'=[red]Va\\x1b[2J", "'@[b]\\x07")


@posix
@pytest.mark.parametrize("target", ["events.jsonl", "events.csv", "standard output"])
def test_a_full_disk_keeps_whole_lines(many, tmp_path, target):
    import resource

    path = tmp_path / target
    with open(tmp_path / "standard output", "wb") as out:
        done = subprocess.run(
            command(many, *(["-o", path] if path.suffix else ["--json"])),
            stdout=out,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, 15_000)),
        )
    assert (done.returncode, done.stderr.count("\n"), "cannot write" in done.stderr) == (1, 1, True)
    assert path.read_bytes().endswith(b"\n")
    assert 7000 < path.stat().st_size <= 15_000


@posix
@pytest.mark.parametrize("workers", [1, 2])
def test_ctrl_c_keeps_what_was_finished(many, workers):
    process = subprocess.Popen(
        command(many, "--json", "--workers", workers),
        stdout=subprocess.PIPE,  # It fills, so the run cannot end before the signal.
        stderr=subprocess.PIPE,
        bufsize=0,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    first = process.stdout.readline()
    os.killpg(process.pid, signal.SIGINT)
    rest, errors = process.communicate(timeout=60)
    sources = [json.loads(line)["source"] for line in (first + rest).splitlines()]
    assert (process.returncode, errors) == (130, b"pqdcore: interrupted\n")
    assert sources == sorted(set(sources)) != []


@posix
def test_progress_shows_only_on_a_terminal(many):
    ours, theirs = os.openpty()
    process = subprocess.Popen(
        command(many / "bay0", "--json"),
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
    )
    os.close(theirs)
    shown = b""
    with suppress(OSError):
        while more := os.read(ours, 4096):
            shown += more
    os.close(ours)
    assert (process.wait(), b"/100" in shown, b"recordings: 100" in shown) == (0, True, True)


@pytest.mark.skipif(
    multiprocessing.get_all_start_methods()[0] != "fork", reason="workers must inherit a patch"
)
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_file_that_kills_its_worker_is_the_only_one_refused(tmp_path, monkeypatch):
    analyze_file = batch._analyze_file

    def deadly(name, *arguments, **options):
        if name.endswith("0003.cfg"):
            time.sleep(0.05)
            os._exit(1)
        return analyze_file(name, *arguments, **options)

    monkeypatch.setattr(batch, "_analyze_file", deadly)
    with Processes(2) as pool:
        results = list(analyze_all(write_archive(tmp_path, 70), executor=pool))
    assert [result.source[-8:-4] for result in results] == [f"{number:04}" for number in range(70)]
    assert [number for number, result in enumerate(results) if hasattr(result, "reason")] == [3]


@posix
@pytest.mark.parametrize("options", [[], ["--json"]])
def test_a_closed_pipe_is_not_a_refusal(many, options):
    with subprocess.Popen(command(many, *options), stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@posix
def test_results_are_written_with_standard_output_closed(tmp_path):
    call = command(write_archive(tmp_path / "in", 1), "-o", tmp_path / "events.csv")
    assert subprocess.run(call, preexec_fn=lambda: os.close(1)).returncode == 0
    assert len((tmp_path / "events.csv").read_text().splitlines()) == 2


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ([".", "--encoding", "nope"], 2, "nope is unknown"),
        ([".", "--nominal", "11kV"], 2, "11kV is not a finite number"),
        ([".", "-o", "a.csv", "--html", "a.csv"], 2, "different names"),
        (["*.cfg"], 1, "the pattern matches no recording"),
        ([""], 1, "a path is empty"),
    ],
)
def test_a_wrong_call_is_explained(run, arguments, status, message):
    found, _, errors = run("analyze", *arguments)
    assert (found, message in errors) == (status, True)


@posix
def test_the_longest_names_get_their_picture_and_page(run, tmp_path):
    name = "x" * 250
    run("synth", "a.cfg", "--duration", 0.3, "--event", "sag,0.1,0.1,0.5")
    for suffix in (".cfg", ".dat"):
        (tmp_path / f"a{suffix}").rename(tmp_path / f"{name}{suffix}")
    assert run("analyze", f"{name}.cfg", "--plot", "pictures", "--html", f"{name}.html")[0] == 0
    assert len(list((tmp_path / "pictures").iterdir())) == 1


@posix
def test_a_pool_stops_while_a_result_is_on_its_way():
    program = """
import time
from pqdcore.cli.pools import Processes
for _ in range(3):
    with Processes(2) as pool:
        tasks = [pool.submit(bytes, 5_000_000) for _ in range(200)]
        tasks[0].result()
        time.sleep(0.01)
"""
    assert subprocess.run([sys.executable, "-c", program], timeout=60).returncode == 0


@posix
@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods())
def test_ctrl_c_while_the_workers_start_prints_no_traceback(method, many):
    program = f"""
import multiprocessing, os, signal, sys, time
from pqdcore.cli import main, pools
multiprocessing.set_start_method("{method}")
submit = pools.Processes.submit
def interrupted(*arguments):
    submit(*arguments)
    time.sleep(0.03)  # The workers are now importing the package.
    os.killpg(0, signal.SIGINT)
    time.sleep(10)
pools.Processes.submit = interrupted
sys.exit(main(["analyze", sys.argv[1], "--workers", "2"]))
"""
    done = subprocess.run(
        [sys.executable, "-c", program, many],
        capture_output=True,
        timeout=60,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert (done.returncode, done.stderr) == (130, b"pqdcore: interrupted\n")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_buffered_output_to_a_full_disk_fails_in_one_line(tmp_path):
    buffered = {name: value for name, value in os.environ.items() if name != "PYTHONUNBUFFERED"}
    with open("/dev/full", "wb") as full:
        call = command(write_archive(tmp_path, 1))
        done = subprocess.run(call, stdout=full, stderr=subprocess.PIPE, env=buffered)
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)


def test_workers_need_no_file_behind_standard_error(tmp_path):
    write_archive(tmp_path, 3)
    code = "import io, sys, pqdcore.cli; sys.stderr = io.StringIO(); sys.exit(pqdcore.cli.main(sys.argv[1:]))"
    command = [sys.executable, "-c", code, "analyze", str(tmp_path), "--workers", "2"]
    assert subprocess.run(command, capture_output=True, check=False).returncode == 0

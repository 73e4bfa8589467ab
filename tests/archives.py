"""Folders of small recordings, each with one sag of its own depth."""

from dataclasses import replace
from datetime import datetime

from pqdcore import Recording
from pqdcore.io.comtrade import write
from waves import FS, levels, mains, time


def level_of(number):
    return 0.2 + 0.004 * (number % 100)


def write_archive(folder, count, channels=("Va", "Vb", "Vc"), station="Bay"):
    t = time(0.5)
    for number in range(count):
        path = folder / f"bay{number // 100}" / f"{number:04}.cfg"
        path.parent.mkdir(parents=True, exist_ok=True)
        samples = 230 * mains(t, levels(t, (0.2, 0.3, level_of(number))), 1, 1)
        recording = Recording.from_array(samples, FS, channels)
        write(replace(recording, station=station, start_time=datetime(2030, 1, 2)), path)
    return folder

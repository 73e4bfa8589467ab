"""Reading a COMTRADE pair into memory, against the `comtrade` package, by default and in its NumPy mode."""

import numpy as np
import pytest

from pqdcore.io import read

comtrade = pytest.importorskip("comtrade")
ROWS = 64_000


def synthetic_pair(folder, kind, analogs, statuses):
    """Ten seconds of noisy 50 Hz at 6400 Hz."""
    rows = np.arange(ROWS)
    counts = 20_000 * np.sin(np.pi * rows[:, np.newaxis] / 64 + np.arange(analogs))
    counts += np.random.default_rng(0).normal(0, 20, counts.shape)
    clocks = np.column_stack([rows + 1, rows * 156.25])
    if kind == "ASCII":
        table = np.hstack([clocks, counts, np.zeros((ROWS, statuses))])
        np.savetxt(folder / "r.dat", table, "%d", ",", "\r\n")
    else:
        words = np.zeros((ROWS, statuses // 16), "<i2")
        np.hstack([clocks.astype("<u4").view("<i2"), counts.astype("<i2"), words]).tofile(folder / "r.dat")
    lines = ["Bench,Synthetic,1999", f"{analogs + statuses},{analogs}A,{statuses}D"]
    lines += [f"{n + 1},V{n},,,V,0.01,0.5,0,-32767,32767,1,1,P" for n in range(analogs)]
    lines += [f"{n + 1},S{n},,,0" for n in range(statuses)]
    lines += ["50", "1", f"6400,{ROWS}", *["01/01/2024,00:00:00.000000"] * 2, kind, "1"]
    (folder / "r.cfg").write_text("\n".join(lines))
    return str(folder / "r.cfg")


@pytest.mark.parametrize(("analogs", "statuses"), [(8, 0), (24, 64)])
@pytest.mark.parametrize("kind", ["BINARY", "ASCII"])
@pytest.mark.parametrize("peer", ["default", "numpy"])
def test_read(versus, tmp_path, peer, kind, analogs, statuses):
    path = synthetic_pair(tmp_path, kind, analogs, statuses)
    options = {"use_numpy_arrays": peer == "numpy", "use_double_precision": True}
    versus(lambda: read(path).samples, lambda: comtrade.load(path, **options).analog, rounds=8)

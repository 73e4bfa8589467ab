"""Writes the pandas_*.h5 files beside it. It needs PyTables, which the tests themselves do not."""

from pathlib import Path

import numpy as np
import pandas as pd

t = np.arange(64) / 800
volts = np.round(325 * np.sin(100 * np.pi * t - np.array([[0.3], [2.4], [4.5]])))
dates = pd.date_range("2030-07-01 08:00", periods=len(t), freq="1250us", tz="Europe/Oslo", name="time")
frame = pd.DataFrame(
    {
        "Va (kV)": volts[0],
        "site": "Süd",
        "Vb (kV)": volts[1].astype("f4"),
        "trip": t > 0.05,
        "Vc (kV)": np.where(t == 0.01, "OVER", volts[2].astype(str)),
    },
    dates,
)
plain = pd.DataFrame(volts.T, pd.Index(t, name="time"), ["Va", "Vb", "Vc"])
folder = Path(__file__).parent
table = {"format": "table", "index": False, "expectedrows": len(t)}

frame.to_hdf(folder / "pandas_fixed.h5", key="bus", mode="w", complib="zlib", complevel=9)
with pd.HDFStore(folder / "pandas_table.h5", "w", complib="zlib", complevel=9) as store:
    store.append("bus", frame, **table)
with pd.HDFStore(folder / "pandas_several.h5", "w", complib="zlib", complevel=9) as store:
    store.append("columns", plain.reset_index(), data_columns=True, **table)
    store.put("levels", plain.set_axis(pd.MultiIndex.from_product([["Bus"], plain.columns]), axis=1))
    store.put("offset", plain.set_axis(dates.tz_convert("-05:00")))
    store.put("series", plain["Vb"])
    store.put("settings", pd.DataFrame({"site": ["Süd"]}))

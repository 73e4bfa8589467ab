"""The class A test points, beside pqopen-lib: python benches/class_a.py [--rates 6400 ...] [--only TEXT]

The signals and their answers come from test_points/, beside the folder in PQDCORE_DATA. For each quantity it
prints the cases within tolerance, and the worst error as a share of the tolerance.
"""

import argparse
import sys
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import numpy as np

import pqdcore
from pqdcore.standards.indices import sag_table
from yardsticks import data_folder

sys.path += [str(data_folder().parent / "test_points"), str(Path(__file__).parents[1] / "tests")]
import points

TICK = datetime(2030, 1, 1, tzinfo=UTC)
SETTLED = 1.0  # seconds, after which every base value of a steady case must hold


def ours(case, volts):
    """The quantities that a case asks for, in its own terms."""
    long = {"pst", "pinst", "rms_10min"} & case.truth.keys()
    carrier = float(case.name.split("/")[2]) if "signalling" in case.truth else None
    report = pqdcore.analyze(
        volts, fs=case.fs, frequency=case.frequency, nominal=case.nominal, channels=["Ua", "Ub", "Uc"],
        interval="10min" if long else "base", start_time=TICK - timedelta(seconds=points.LEAD * bool(long)),
        signalling=carrier,
    )  # fmt: skip
    values = report.measurements[0]
    found = {"frequency": report.summaries[0].ten_minutes.ten_seconds[1:2, 2]}
    if long:
        one = values[1]
        return found | {
            "pst": one.pst,
            "pinst": one.pinst,
            "rms_10min": one.rms,
            "u2_10min": 100 * one.unbalance,
        }
    base = values[values.start >= SETTLED]
    found |= {
        "rms": base.rms, "under": 100 * base.underdeviation, "over": 100 * base.overdeviation,
        "u2": 100 * base.unbalance, "u0": 100 * base.zero_unbalance, "thd": 100 * base.thd,
        "harmonics": base.harmonics[..., 2:], "interharmonics": base.interharmonics,
        "signalling": base.signalling,
    }  # fmt: skip
    kinds, changes = [event.kind for event in report.events], report.rapid_changes
    counts = {
        "dips": len(sag_table.dips(report.events)),
        "swells": kinds.count("swell"),
        "rvcs": len(changes),
    }
    found |= counts | {"interruptions": kinds.count("interruption")}
    for event in (event for event in report.events if "peak" in event.details):
        found |= {"start": event.start, "duration": event.duration, "extreme": event.magnitude * case.nominal}
    for change in changes:
        found |= {
            "rvc_max": change.magnitude * case.nominal,
            "rvc_steady": change.steady_change * case.nominal,
        }
    return found


def pqopen(case, volts):
    """Likewise for steady values and Pst. Its flickermeter has only the 230 V lamp, and gives no Pinst."""
    from peers import PQOpen

    long = "pst" in case.truth
    if not (long or "interharmonics" in case.truth):
        return {}
    peer = PQOpen(case.fs, case.frequency, case.nominal, flicker=long)
    peer.feed(PQOpen.blocks(volts, case.fs, points.LEAD * long))
    if long:
        return {"pst": peer.phases("U{}_pst")[-1:]}
    since = SETTLED + 0.25  # It stamps a value with its end.

    def orders(pattern):
        """Those that it cannot give count as 0, which is right for most cases."""
        values = peer.phases(pattern, since)
        return np.pad(values, [(0, 0), (0, 0), (0, 51 - values.shape[2])])

    return {
        "frequency": 1 / np.mean(1 / peer.read("Freq", 10, 20), dtype=float),
        "rms": peer.phases("U{}_rms", since),
        "thd": peer.phases("U{}_THD", since),
        "harmonics": orders("U{}_H_rms")[..., 2:],
        "interharmonics": orders("U{}_IH_rms")[..., :50],
        "u2": peer.read("U_unbal_2", since),
        "u0": peer.read("U_unbal_0", since),
    }


def errors(case, found):
    """The worst error of each quantity, in tolerances. Orders beyond the sample rate are left out."""
    result = {}
    for quantity in case.truth.keys() & found.keys():
        (wanted, tolerance), got = case.truth[quantity], np.asarray(found[quantity], float)
        error = abs(got - wanted) / tolerance if np.any(tolerance) else np.where(got == wanted, 0, np.inf)
        if quantity.endswith("harmonics"):
            hertz = case.truth.get("frequency", [case.frequency])[0]
            tops = np.arange(2, 51) + 0.1 if quantity == "harmonics" else np.arange(50) + 0.85
            error = error[..., tops * hertz < case.fs / 2]
        result[quantity] = np.nan_to_num(error, nan=np.inf).max() if error.size else np.inf
    return result


def score(index, fs, peer):
    case = points.cases(fs)[index]
    volts = case.make()
    return case.name, errors(case, ours(case, volts)), errors(case, pqopen(case, volts)) if peer else {}


def summary(worst):
    return f"{sum(error <= 1 for error in worst):4} of {len(worst):<4}{max(worst):9.3f}" if worst else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rates", nargs="+", type=float, default=[6400, 10240, 51200])
    parser.add_argument("--only", default="", help="part of the names of the cases")
    parser.add_argument(
        "--no-peer", action="store_true", help="leave out pqopen-lib, which takes most of the time"
    )
    arguments, failed = parser.parse_args(), 0
    for fs in arguments.rates:
        cases = points.cases(fs)
        chosen = [n for n, case in enumerate(cases) if arguments.only in case.name]
        table = defaultdict(lambda: ([], []))
        with ProcessPoolExecutor(2) as pool:
            for name, *both in pool.map(partial(score, fs=fs, peer=not arguments.no_peer), chosen):
                for side, found in enumerate(both):
                    for quantity, error in found.items():
                        table[quantity][side].append(error)
                if wrong := {quantity: round(error, 2) for quantity, error in both[0].items() if error > 1}:
                    failed += 1
                    print(f"  {name}: {wrong}")
        print(f"\n{fs:g} Hz, {len(chosen)} cases{'pqdcore':>20}{'pqopen-lib':>24}")
        for quantity, (own, theirs) in sorted(table.items()):
            print(f"{quantity:16}{summary(own)}   {summary(theirs)}", flush=True)
    return failed > 0


if __name__ == "__main__":
    sys.exit(main())

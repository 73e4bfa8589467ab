"""How far the located faults are from the true ones: python benches/location.py [--rows]

The public faults come from lines/ in the folder in PQDCORE_DATA. Their distances are their publishers'.
Errors and widths are in percent of the line. A fault that gets no distance counts as an error of 100.
"""

import argparse

import numpy as np

import pqdcore
from two_sources import NAMES, Network
from yardsticks import data_folder

PUBLIC = {
    "measured": "Measured faults, found by crews or by travelling waves",
    "plain_line": "A plain line (simulated)",
    "series_capacitors": "A line with series capacitors, beside another (simulated)",
}
FIRST_SEED = 50_000
KINDS = ("AG", "BG", "CG", "AG", "BG", "CG", "AB", "BC", "CAG", "ABC")


def fault_in(samples, fs):
    incidents = pqdcore.analyze(np.asarray(samples, float), fs=fs, channels=NAMES).incidents
    return next((one for one in incidents if one.fault), None)


def public(name):
    """Each is the line, the true distance, and the fault as each end saw it."""
    data = np.load(data_folder() / "lines" / f"{name}.npz")
    ends = [(data[f"{end}volts"], data[f"{end}amps"]) for end in ("", "remote_") if f"{end}volts" in data]
    for row, km in enumerate(data["distance_km"]):
        line = pqdcore.Line(*(data[key][row] for key in ("length_km", "z1", "z0", "b1")))
        yield line, km, [fault_in([*volts[row], *amps[row]], float(data["fs"])) for volts, amps in ends]


def generated(count):
    """Sources, loads and resistances vary. The stated impedances and the channels' gains are a little off."""
    for seed in range(FIRST_SEED, FIRST_SEED + count):
        rng = np.random.default_rng(seed)
        sizes = rng.uniform(5, 60, (2, 2)) * np.exp(1j * np.radians(rng.uniform(70, 88, (2, 2))))
        network = Network(
            share=rng.uniform(0.02, 0.98),
            phases=rng.choice(KINDS),
            resistance=np.exp(rng.uniform(np.log(0.2), np.log(30))),
            sources=sizes.tolist(),
            load_degrees=rng.uniform(-15, 15),
            frequency=rng.normal(50, 0.03),
            onset=rng.uniform(0.2, 0.22),
            cycles=rng.uniform(2, 6),
        )
        line = pqdcore.Line(100, network.z1 * rng.normal(1, 0.02), network.z0 * rng.normal(1, 0.08))
        ends = [
            fault_in(network.recorded(end, fs, rng.uniform(0, 0.05)) * rng.normal(1, 0.005, (6, 1)), fs)
            for end, fs in enumerate((3200, 1000))
        ]
        yield line, 100 * network.share, ends


def scores(faults, ends):
    """(faults, 3): the error, whether the range holds the truth, and its width."""
    rows = []
    for line, km, incidents in faults:
        found = incidents[0] and pqdcore.locate(line, *incidents[:ends])
        own = (
            (found.km - km, found.low_km <= km <= found.high_km, found.high_km - found.low_km)
            if found
            else None
        )
        rows.append(
            np.multiply(own, [100 / line.length_km, 1, 100 / line.length_km]) if own else (100, 0, 100)
        )
    return np.array(rows)


def report(title, faults, with_rows):
    faults = list(faults)
    print(f"\n# {title}: {len(faults)} views")
    for ends in range(1, len(faults[0][2]) + 1):
        errors, held, widths = scores(faults, ends).T
        median, ninetieth, worst = np.percentile(abs(errors), [50, 90, 100])
        print(
            f"{('one end', 'two ends')[ends - 1]}: median {median:.1f}, 90th percentile {ninetieth:.1f}, "
            f"worst {worst:.1f}; the range holds {100 * held.mean():.0f} %, "
            f"and is {np.median(widths):.0f} wide"
        )
        if with_rows:
            print("  errors:", *errors.round(1), "\n  widths:", *widths.round().astype(int))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", action="store_true", help="print each public fault's error and range")
    parser.add_argument("--records", type=int, default=300, help="how many faults to generate")
    arguments = parser.parse_args()
    for name, title in PUBLIC.items():
        report(title, public(name), arguments.rows)
    report("Generated faults between two sources (synthetic)", generated(arguments.records), False)

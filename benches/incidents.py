"""How often the diagnosis is right: python benches/incidents.py [--only STUDY ...] [--first-seed N]

The public records come from incidents/ in the folder in PQDCORE_DATA. Their causes and phases are labelled by
their publishers. Their directions are model-labelled, from the publishers' fault positions.
"""

import argparse
import sys

import numpy as np

import pqdcore
from yardsticks import data_folder, print_confusion

NAMES = ["Va", "Vb", "Vc", "Ia", "Ib", "Ic"]
NONE = "none"
FIRST_SEED = 20000
RECORDS_PER_CAUSE = 200
NAMED = (
    "atp_ABCG",
    "atp_BCG",
    "atp_BG",
    "motor_start_8MW",
    "sel311l_CG",
    "switching_10kV",
    "two_phase_fault",
)


def diagnosed(volts, amps, fs):
    """The cause, phases and direction of a record's fault or, if it has none, of its first incident."""
    try:
        incidents = pqdcore.analyze(
            np.vstack([volts, amps]), fs=fs, channels=NAMES[: 3 + len(amps)]
        ).incidents
    except pqdcore.PQDError:  # a dead bus
        incidents = []
    first = min(incidents, key=lambda incident: incident.cause != "fault", default=None)
    return (first.cause, first.phases or NONE, first.direction or NONE) if first else (NONE,) * 3


def spelt(phases, turns=0, earth=True):
    """A label as pqdcore spells it, after the phases have been moved on by `turns` places."""
    letters = {"ABC"[("ABC".index(one) + turns) % 3] for one in phases if one in "ABC"}
    name = next((name for name in ("A", "B", "C", "AB", "BC", "CA", "ABC") if set(name) == letters), NONE)
    return name + "G" * (earth and "G" in phases and len(letters) < 3)


def records(name, rotations=1, currents=True):
    """(n, 3) labels, and (n, 3) results."""
    data = dict(np.load(data_folder() / "incidents" / f"{name}.npz"))
    labels, found = [], []
    for turns in range(rotations):
        for k, (volts, amps) in enumerate(zip(data["volts"], data["amps"], strict=True)):
            turned = np.roll(volts, turns, axis=0), np.roll(amps, turns, axis=0)[: 3 * currents]
            found.append(diagnosed(*turned, float(data["fs"])))
            labels.append(
                (data["cause"][k] or NONE, spelt(data["phases"][k], turns), data["direction"][k] or NONE)
            )
    return np.array(labels, "U32"), np.array(found, "U32")


def score(title, labels, found, confusion=True):
    labelled = labels != NONE
    labels, found = labels[labelled], found[labelled]
    if len(labels):
        undecided = np.isin(found, (NONE, "unknown"))
        right, left = 100 * np.mean(labels == found), 100 * undecided.mean()
        wrong = max(100 - right - left, 0)
        print(
            f"{title}: {right:.1f} % of {len(labels)} right, {left:.1f} % left unknown, {wrong:.1f} % wrong"
        )
        if confusion and right < 100:
            print_confusion(labels, found)


def scores(labels, found, earth=True):
    faults = labels[:, 0] == "fault"
    score("found", labels[faults, 0], found[faults, 0])
    phases = (np.array([spelt(one, earth=earth) for one in some[:, 1]]) for some in (labels, found))
    score("phases with earth" if earth else "phases, earth aside", *phases)
    score("direction", labels[:, 2], found[:, 2])


def bench():
    print("\n# Bench faults in all three rotations (measured)")
    scores(*records("bench_faults", rotations=3), earth=False)


def bench_voltages():
    print("\n# The same from the voltages alone, in one rotation")
    labels, found = records("bench_faults", currents=False)
    labels[:, 2] = NONE
    scores(labels, found, earth=False)


def simulated():
    print("\n# Line and Simulink faults (simulated)")
    labels, found = map(
        np.concatenate, zip(records("line_simulated"), records("simulink_faults"), strict=True)
    )
    scores(labels, found)
    for label, result in zip(labels[:, 0], found[:, 0], strict=True):
        if label != "fault":
            print(f"  {label}: {result}")


def substations():
    print("\n# Substation records (measured)")
    names = sorted(path.stem for path in (data_folder() / "incidents/oscgrid").glob("*.npz"))
    labels, found = map(np.concatenate, zip(*(records(f"oscgrid/{name}") for name in names), strict=True))
    faults, switchings = found[labels[:, 0] == "fault", 0], found[labels[:, 0] == "switching", 0]
    print(f"earth faults found: {np.sum(faults == 'fault')} of {len(faults)}")
    print(f"switchings called a fault: {np.sum(switchings == 'fault')} of {len(switchings)}")
    print_confusion(labels[:, 0], found[:, 0])


def small_faults():
    print("\n# Faults that draw little current")
    _, found = records("high_impedance")
    print(f"arcing faults (simulated): {np.sum(found[:, 0] == 'fault')} of {len(found)} found")
    reports = list(pqdcore.analyze_all(str(data_folder() / "comtrade/ifpd/BAY*.CFG")))
    faults = sum(any(one.cause == "fault" for one in report.incidents) for report in reports)
    print(f"tree contacts (measured): {faults} of {len(reports)} found")


def whole_files():
    print("\n# Recorders' own files, with default options (one simulated, the others measured)")
    sys.path.append(str(data_folder().parent))
    import score_records

    folder = data_folder() / "records"
    misses = {row["file"]: wrong for row, wrong in score_records.score(folder / "expected.tsv", folder)}
    print(f"right in every judged column: {sum(not wrong for wrong in misses.values())} of {len(misses)}")
    for name, wrong in misses.items():
        if wrong:
            print(f"  {name}: wrong in {', '.join(wrong)}")


def named():
    print("\n# The named records (atp_* simulated, the others measured)")
    for name in NAMED:
        (label,), (result,) = records(name)
        verdict = "right" if label[0] == result[0] else "WRONG"
        print(f"{name:18}{' '.join(label):34}{' '.join(result):34}{verdict}")


def dip_types():
    print("\n# Dip types of the test points (synthetic)")
    sys.path.append(str(data_folder().parent / "test_points"))
    import points

    cases = [case for case in points.cases(6400) if "dip_type" in case.truth]
    right = 0
    for case in cases:
        (incident,) = pqdcore.analyze(case.make(), fs=case.fs, nominal=case.nominal).incidents
        seen = incident.exposure
        values = {"characteristic": seen.characteristic * case.nominal, "jump": seen.phase_jump}
        near = all(abs(value - case.truth[name][0]) <= case.truth[name][1] for name, value in values.items())
        right += near and seen.dip_type == case.truth["dip_type"][0]
    print(f"type, characteristic voltage and phase jump: {right} of {len(cases)} right")


def generated(first_seed=FIRST_SEED, count=RECORDS_PER_CAUSE):
    print(f"\n# Generated circuits, seeds {first_seed} to {first_seed + count - 1} (synthetic)")
    labels, found = [], []
    for cause in pqdcore.synth.CAUSES:
        for seed in range(first_seed, first_seed + count):
            made = pqdcore.synth.incident(cause, seed)
            labels.append((cause, made.phases or NONE, made.direction))
            found.append(diagnosed(made.samples[:3], made.samples[3:], made.fs))
    labels, found = np.array(labels, "U32"), np.array(found, "U32")
    for cause in pqdcore.synth.CAUSES:
        own = labels[:, 0] == cause
        score(cause, labels[own, 0], found[own, 0], confusion=False)
    print_confusion(labels[:, 0], found[:, 0])
    score("phases with earth", labels[:, 1], found[:, 1])
    for cause in pqdcore.synth.CAUSES:
        own = labels[:, 0] == cause
        score(f"direction of {cause}", labels[own, 2], found[own, 2], confusion=False)
    score("direction", labels[:, 2], found[:, 2])


STUDIES = (
    bench,
    bench_voltages,
    simulated,
    substations,
    small_faults,
    whole_files,
    named,
    dip_types,
    generated,
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[study.__name__ for study in STUDIES])
    parser.add_argument("--first-seed", type=int, default=FIRST_SEED, help="of the generated records")
    parser.add_argument("--records", type=int, default=RECORDS_PER_CAUSE, help="generated for each cause")
    args = parser.parse_args()
    options = {generated: (args.first_seed, args.records)}
    for study in STUDIES:
        if not args.only or study.__name__ in args.only:
            study(*options.get(study, ()))

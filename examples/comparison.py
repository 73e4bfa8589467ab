"""From generated data to a paper's comparison table and figures: python examples/comparison.py [FOLDER]

The windows are synthetic, and labelled by their generator. Training and testing use different seeds.
"""

import sys
from pathlib import Path

from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline

import pqdcore
from pqdcore import learn, synth
from pqdcore.report import plots

SNRS = (50, 40, 30, 20)  # decibels


def main(folder: Path, per_class: int = 100) -> None:
    known = synth.labelled_windows(per_class, "field", snr=30, seed=0)
    unseen = [synth.labelled_windows(per_class, "field", snr=snr, seed=snr) for snr in SNRS]
    wavelets = learn.WaveletFeatures(), learn.SignedLogScaler()
    methods = {
        "Wavelets, PNN": make_pipeline(*wavelets, learn.PNNClassifier()),
        "Wavelets, H-ELM": make_pipeline(*wavelets, learn.HELMClassifier(random_state=0)),
        "General features, forest": make_pipeline(
            learn.GeneralFeatures(), RandomForestClassifier(random_state=0)
        ),
    }

    figure = Figure((14, 7), layout="constrained")
    curves, matrix = figure.subplots(1, 2)
    table = [f"| Accuracy (%) | {' | '.join(f'{snr} dB' for snr in SNRS)} |", "|---" * (len(SNRS) + 1) + "|"]
    for name, method in methods.items():
        method.fit(known.windows, known.labels)
        results = [pqdcore.evaluate(test.windows, test.labels, model=method) for test in unseen]
        percents = [100 * result.accuracy for result in results]
        table.append(f"| {name} | {' | '.join(f'{percent:.1f}' for percent in percents)} |")
        curves.plot(SNRS, percents, "o-", label=name)
    curves.set(xlabel="Signal-to-noise ratio (dB)", ylabel="Accuracy (%)", title="Trained at 30 dB")
    curves.legend()

    folder.mkdir(parents=True, exist_ok=True)
    plots.confusion(results[-1], folder / "comparison.png", ax=matrix)
    plots.wavelet_bands(known.windows[known.labels == "notch"][0], folder / "bands.png")
    (folder / "comparison.md").write_text("\n".join(table) + "\n", encoding="utf-8")
    print(*table, f"\n{name}, at {SNRS[-1]} dB", results[-1], sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "comparison"))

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


def table_row(title: str, cells: list[str]) -> str:
    """One row of a Markdown table."""
    return f"| {title} | {' | '.join(cells)} |"


def main(folder: Path, per_class: int = 100, snrs: tuple[int, ...] = (50, 40, 30, 20)) -> None:
    """As in the papers, each method is trained and tested at each noise level, in decibels."""
    training_sets = [synth.labelled_windows(per_class, "paper", snr=snr, seed=0) for snr in snrs]
    test_sets = [synth.labelled_windows(per_class, "paper", snr=snr, seed=1) for snr in snrs]
    wavelets = learn.WaveletFeatures(), learn.SignedLogScaler()
    methods = {
        "Wavelets, PNN": make_pipeline(*wavelets, learn.PNNClassifier()),
        "Wavelets, H-ELM": make_pipeline(*wavelets, learn.HELMClassifier(random_state=0)),
        "General features, forest": make_pipeline(
            learn.GeneralFeatures(), RandomForestClassifier(random_state=0)
        ),
    }

    figure = Figure((14, 8), layout="constrained")
    curves, matrix = figure.subplots(1, 2)
    table = [table_row("Accuracy (%)", [f"{snr} dB" for snr in snrs]), table_row("---", ["---"] * len(snrs))]
    for name, method in methods.items():
        results = []
        for known, unseen in zip(training_sets, test_sets, strict=True):
            method.fit(known.windows, known.labels)
            results.append(pqdcore.evaluate(unseen.windows, unseen.labels, model=method))
        percents = [100 * result.accuracy for result in results]
        table.append(table_row(name, [f"{percent:.1f}" for percent in percents]))
        curves.plot(snrs, percents, "o-", label=name)
    curves.set(xlabel="Signal-to-noise ratio (dB)", ylabel="Accuracy (%)")
    curves.legend()

    folder.mkdir(parents=True, exist_ok=True)
    plots.confusion(results[-1], folder / "comparison.png", ax=matrix)
    notched = synth.labelled_windows(1, "paper", labels=["notch"]).windows[0]
    plots.wavelet_bands(notched, folder / "bands.png")
    (folder / "comparison.md").write_text("\n".join(table) + "\n", encoding="utf-8")
    print(*table, f"\n{name}, at {snrs[-1]} dB", results[-1], sep="\n")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "comparison"))

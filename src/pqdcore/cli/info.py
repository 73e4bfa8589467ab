"""Show the version, the CPU level in use, and the facts of a model."""

import argparse

from pqdcore import __version__, _kernels
from pqdcore._utils.display import printable
from pqdcore.cli.common import MODEL_HELP
from pqdcore.model import load_model


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", metavar="MODEL", help=f"the model to describe: {MODEL_HELP}")


def run(arguments: argparse.Namespace) -> int:
    model = load_model(arguments.model)
    aligned = ", aligned to the fundamental" if model.recipe.name == "aligned" else ""
    facts = {
        "pqdcore": __version__,
        "CPU level": f"{_kernels.LEVEL} (this machine runs {', '.join(_kernels.LEVELS)})",
        "model": arguments.model or "bundled",
        "windows": f"{model.shape} at {model.samples_per_cycle:g} samples a cycle{aligned}",
        "features": f"{model.layers[0].inputs} ({model.recipe.innermost.name})",
        "layers": ", ".join(f"{layer.outputs} {layer.activation}" for layer in model.layers),
        "labels": ", ".join(model.labels),
    }
    for name, fact in (facts | model.about).items():
        for line in fact if name == "notes" else [fact]:
            print(printable(f"{name}: {line}"))
    return 0

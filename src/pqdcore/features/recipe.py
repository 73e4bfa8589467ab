"""A frozen statement of which features a model takes from its windows."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pqdcore.errors import PQDError
from pqdcore.features.ambiguity import ambiguity_features
from pqdcore.features.cycles import aligned
from pqdcore.features.general import first_waveshape_features, general_features, waveshape_features
from pqdcore.features.wavelet import wavelet_and_rms_rows, wavelet_rows


def _aligned_features(
    windows: NDArray[Any], workers: int, *, cycle: int, recipe: dict[str, Any]
) -> NDArray[np.floating[Any]]:
    """Another recipe's features, of windows that are first aligned to their fundamental."""
    return Recipe(**recipe)(aligned(windows, cycle, workers), workers)


# Model files name an extractor by its name and version. So a change to what a feature means takes a new
# version, and the old one stays.
EXTRACTORS: dict[tuple[str, int], Callable[..., NDArray[np.floating[Any]]]] = {
    ("aligned", 1): _aligned_features,
    ("ambiguity", 1): ambiguity_features,
    ("general", 1): general_features,
    ("waveshape", 1): first_waveshape_features,
    ("waveshape", 2): waveshape_features,
    ("wavelet", 1): wavelet_rows,
    ("wavelet_and_rms", 1): wavelet_and_rms_rows,
}


@dataclass(frozen=True)
class Recipe:
    """An extractor and its settings, which are plain JSON values."""

    name: str
    version: int = 1
    settings: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if (self.name, self.version) not in EXTRACTORS:
            raise PQDError(
                f"the features {self.name!r}, version {self.version!r}, are unknown; upgrade pqdcore"
            )

    def __call__(self, windows: NDArray[Any], workers: int = 1) -> NDArray[np.floating[Any]]:
        """One row of features for each window."""
        return EXTRACTORS[self.name, self.version](windows, workers=workers, **self.settings)

    def after_alignment(self, samples_per_cycle: int) -> "Recipe":
        """The same features, of windows that are first aligned."""
        return Recipe("aligned", 1, {"cycle": samples_per_cycle, "recipe": asdict(self)})

    @property
    def innermost(self) -> "Recipe":
        """The recipe without its alignment."""
        return Recipe(**self.settings["recipe"]) if self.name == "aligned" else self

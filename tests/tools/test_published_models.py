import pytest

import published_models
from pqdcore import load_model
from pqdcore.learn import wavelet
from pqdcore.model.frozen import SHIPPED


@pytest.mark.parametrize("name", SHIPPED)
def test_a_rebuild_takes_the_same_windows_and_labels(name, monkeypatch):
    monkeypatch.setattr(wavelet, "folds", lambda *_: [])  # This skips the swarm, which is slow.
    monkeypatch.setattr(wavelet, "NODE_LIMITS", (50, 50))
    built = published_models.BUILDERS[name](0, per_class=1)
    kept = load_model(name)
    for field in ("labels", "components", "shape", "fs"):
        assert getattr(built, field) == getattr(kept, field)

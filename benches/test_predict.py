"""The bundled model's whole prediction beside PyWavelets and NumPy's wavelet features alone."""

import numpy as np

import peers
import pqdcore
from pqdcore.features.labels import FIFTEEN


def test_predict_4500_disturbed_windows(versus):
    made = pqdcore.synth.labelled_windows(322, "field", labels=FIFTEEN[1:], snr=40)
    windows = made.windows[:4500].astype(float)
    labels = made.labels[:4500]
    model = pqdcore.load_model()

    def check(predicted, features):
        assert np.mean(predicted == labels) > 0.98
        assert features.shape == (4500, 63)

    versus(lambda: model.predict(windows), lambda: peers.wavelet_features(windows), check=check)

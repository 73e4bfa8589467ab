"""A stack of dense layers in NumPy."""

import numpy as np


def forward(layers, x):
    for layer in layers:
        x = x @ layer.weights + layer.bias
        if layer.activation == "tanh":
            x = np.tanh(x)
    return x

"""Limits, curves, indices and the verdict. Nothing here draws, and the limits are data."""

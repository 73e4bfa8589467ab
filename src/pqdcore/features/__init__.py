"""Features of windows: arrays in, arrays out."""

"""A plain NumPy twin of each kernel."""

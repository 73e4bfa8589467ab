"""Detectors with explicit state: measurements and grades in, events out."""

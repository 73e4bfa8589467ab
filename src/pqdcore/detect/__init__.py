"""From the meter's cycles and samples to events."""

"""From events and phasors to incidents: what happened, on which phases, and where."""

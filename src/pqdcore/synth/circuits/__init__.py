"""Three-phase circuits with currents: a supply, a feeder with a load, and one incident."""

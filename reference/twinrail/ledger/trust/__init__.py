"""Which events count in a fleet with keys."""

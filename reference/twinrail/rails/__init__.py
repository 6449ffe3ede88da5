"""How events travel: the bus, and one file for each rail."""

"""The rules, as pure functions: no files, clock, network, randomness or printing."""

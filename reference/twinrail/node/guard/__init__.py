"""The guard: holding a dangerous command until the human has answered."""

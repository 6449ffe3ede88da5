"""Seeded fuzzing of the parsers: no crash, no hang, and memory in proportion to the input."""

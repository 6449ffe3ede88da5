"""Seeded fuzzing of the parsers: no crash, no hang, and memory in proportion to the input.

Each parser runs in a process of its own. A case fails on an error that is not documented, on 30 s without an answer, or
if Python's peak memory passes the target's floor plus its multiple of the input. An input whose cost rises steeply as
it grows is run again at full size. The console's Markdown runs under Node.js, with a heap of 64 MiB.
"""

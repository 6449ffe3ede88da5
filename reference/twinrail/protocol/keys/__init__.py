"""The rules of keys: who may sign for a machine, and for the human."""

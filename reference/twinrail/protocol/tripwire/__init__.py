"""Finds wording that needs a human's approval, whatever tier its author gave it."""

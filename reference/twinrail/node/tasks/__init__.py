"""Handing work over, and doing it."""

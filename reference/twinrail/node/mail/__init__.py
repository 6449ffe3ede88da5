"""Sending and reading mail."""

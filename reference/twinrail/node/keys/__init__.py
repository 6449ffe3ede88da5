"""Machines' and humans' keys, and the audit."""

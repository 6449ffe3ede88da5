"""Telling an agent host of twinrail, in a project's own files."""

"""Syncthing, where it carries the bus folder."""

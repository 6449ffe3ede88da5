"""A Git remote as a rail."""

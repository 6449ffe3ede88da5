"""The synced folder as a rail."""

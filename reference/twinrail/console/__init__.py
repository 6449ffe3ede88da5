"""The operator's console: one page, served on loopback, over a `Node`."""

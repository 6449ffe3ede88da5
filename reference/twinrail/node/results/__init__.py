"""What `Node` returns, and how each is made. A `to_json()` is what the command line prints with `--json`."""

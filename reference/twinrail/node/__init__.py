"""One machine: read, ask the protocol, publish. `Node` is in `node.py`, so that its parts can be loaded alone."""

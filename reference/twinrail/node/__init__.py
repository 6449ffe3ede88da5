"""One machine: read, ask the protocol, publish. `Node` is in `node.py`, so that its parts can be loaded alone."""


def __getattr__(name):  # TEMPORARY
    if name == "Node":
        from twinrail.node.node import Node

        return Node
    raise AttributeError(name)

"""How events travel: bus_send, and one file per rail."""

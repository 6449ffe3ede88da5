"""Messages, tasks and verified decisions for coding agents on several machines."""

__version__ = "0.1.0"

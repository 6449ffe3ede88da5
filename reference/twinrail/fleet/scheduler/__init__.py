"""The system's scheduler, which runs the monitor."""

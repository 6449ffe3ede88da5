"""Setting a machine up, and keeping it running unattended."""

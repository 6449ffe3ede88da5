"""The operating system, behind the few calls that twinrail needs."""

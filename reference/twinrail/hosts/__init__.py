"""Agent hosts: the entries that tell a host of twinrail, and the hooks that it runs."""

"""The work behind the browsing verbs."""

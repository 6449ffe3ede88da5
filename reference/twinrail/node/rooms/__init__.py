"""The work behind the agents' verbs. Each module is loaded only when it is needed."""

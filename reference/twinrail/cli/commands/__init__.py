"""The commands, by feature. Each has its grammar, its help and its handler in one place."""

"""A deterministic simulator that drives real nodes over a disk, a sync tool and a chat in memory."""

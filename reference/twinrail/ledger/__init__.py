"""Where events are kept: shards, the journal and the index."""

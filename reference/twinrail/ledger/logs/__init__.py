"""Files of events: the local logs, and the shards in the bus folder."""

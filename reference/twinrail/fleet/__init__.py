"""What a machine knows of itself and its peers: settings, roster, presence, keys."""

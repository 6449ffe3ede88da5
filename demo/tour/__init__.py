"""The demo. To add a story, add a module to `stories`."""

"""The benchmark. To add an area, add a module to `areas`."""

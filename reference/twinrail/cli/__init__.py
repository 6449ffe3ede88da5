"""The command lines: thin fronts over Node."""

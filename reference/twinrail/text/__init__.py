"""What the fronts say, to people and to agents."""

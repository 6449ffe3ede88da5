"""What the fronts say. A peer's words appear behind a fence, or on one line with control characters spelled out."""

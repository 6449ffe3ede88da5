"""Results as text. A peer's words appear behind a fence, or on one line with control characters spelled out."""

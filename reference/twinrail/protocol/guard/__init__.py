"""The guard's rules: what a shell command would do, and when an approval releases it."""

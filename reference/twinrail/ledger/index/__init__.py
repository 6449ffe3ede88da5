"""The disposable index over a ledger, and how events get into it."""

"""Proposing, answering, committing and verifying; and the human's answers."""

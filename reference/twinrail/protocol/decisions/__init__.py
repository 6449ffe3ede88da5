"""The rules of decisions: their state, guards, fold, drafts and duties."""

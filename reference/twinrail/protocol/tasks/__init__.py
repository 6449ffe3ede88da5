"""The rules of tasks: their state, and what each verb writes."""

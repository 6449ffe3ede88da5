"""The rules of tasks: their state, what each verb writes, and what a worker may run."""

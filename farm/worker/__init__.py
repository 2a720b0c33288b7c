"""Claims batches and runs them on boards."""

"""The job file's schema, and planning a job into runs."""

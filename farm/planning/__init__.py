"""From a job to the runs that each board will make."""

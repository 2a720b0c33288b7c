"""What users have the farm do, for the API, the pages and the CLI alike."""

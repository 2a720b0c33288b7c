"""One module per harness: each builds the command for a repeat and reads what it leaves behind."""

"""What was measured: records, metrics, and the JSON documents."""

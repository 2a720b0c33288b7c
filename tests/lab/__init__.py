"""Real servers and boards for tests. Everything listens on loopback and ends with its test."""

"""What all parts share: the vocabulary, limits, settings, and reading and writing text."""

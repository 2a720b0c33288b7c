"""Statistics and comparisons. The repeat is the statistical unit, never the sample."""

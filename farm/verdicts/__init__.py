"""Evidence in, verdict and findings out."""

"""An example runtime for Inferfarm: fully connected networks, computed with NumPy."""

"""All that runs on a board: POSIX sh in `shell/`, and the `python` harness for Python 3.8 with NumPy."""

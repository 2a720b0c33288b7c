"""Tests that need no server, board or browser."""

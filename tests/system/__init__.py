"""Tests of the running product, with real servers, boards and a browser."""

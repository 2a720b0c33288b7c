"""Parsers for vendors' tools. The same ones serve native harnesses, `farm explain` and `farm import`."""

"""Tests of tables and queries, on SQLite and PostgreSQL."""

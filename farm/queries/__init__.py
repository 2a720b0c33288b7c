"""The three questions, put to the store: what changed, may it merge, and which setting is best."""

"""Dictionaries, written-to-spoken words and context-rule syntax."""

"""Lattices: the competing paths that a search kept, and what can be read from them."""

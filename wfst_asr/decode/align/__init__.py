"""Aligning a recording with its text, a window of each at a time."""

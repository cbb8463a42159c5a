"""The decoding graph and the one search over it."""

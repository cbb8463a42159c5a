"""Transports for a recogniser, and the limits that keep one client from harming the rest."""

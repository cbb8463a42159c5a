"""Errors, files, array transducers and results: what every other package stands on."""

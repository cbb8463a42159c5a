"""Emission densities: everything that turns features into log-likelihoods."""

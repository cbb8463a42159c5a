"""Feature transforms and model updates, estimated from statistics alone."""

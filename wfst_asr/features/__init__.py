"""From samples to normalised feature vectors."""

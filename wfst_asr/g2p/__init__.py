"""Pronouncing any word: lexicons, rules, and guesses from a joint n-gram model."""

"""The acoustic model: frontend, phones, tying, transitions and emissions."""

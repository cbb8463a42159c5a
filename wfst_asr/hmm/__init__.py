"""HMM topologies, state-tying trees, and plain HMMs."""

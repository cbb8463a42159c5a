"""Every grammar format as one syntax tree; its word automaton; parsing sentences into slots."""

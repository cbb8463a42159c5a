"""From grammars, lexicons, rules and state tying to a search graph, one module a stage."""

"""Error rates, voting among hypotheses, and results in the output formats."""

"""Back-off n-gram language models: ARPA files, estimation and scoring."""

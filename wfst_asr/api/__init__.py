"""What users call: recognisers, aligners, and the models and graphs behind them."""

"""Training and adapting acoustic models: one trainer, driven by a recipe of stages."""

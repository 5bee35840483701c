"""Products, plain and grouped."""

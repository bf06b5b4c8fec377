"""The public equations, and the gradient check."""

"""Search on an expensive prior's surrogate, and refine the families that can change the result."""

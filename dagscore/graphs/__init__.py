"""Graphs as users give them, and as the core holds them: a tuple of parents for each node."""

"""Seeded structural models, for evaluating methods against a known graph."""

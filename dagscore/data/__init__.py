"""Reduction of tables and summaries to the samples that priors are bound to."""

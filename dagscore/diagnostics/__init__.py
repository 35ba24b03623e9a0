"""Checks of residuals and of model assumptions."""

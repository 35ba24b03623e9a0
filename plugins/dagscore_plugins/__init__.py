"""The built-in priors. They use only `dagscore.plugin` and register by entry point."""

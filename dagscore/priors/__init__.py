"""The interface of priors, their optional capabilities, and plugin discovery."""

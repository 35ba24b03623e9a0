"""The scoring kernel that the Gaussian priors share."""

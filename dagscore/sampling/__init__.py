"""The posterior over DAGs: exact summation for few variables, and MCMC for more."""

"""dagscore inside pgmpy: a structure score and an estimator."""

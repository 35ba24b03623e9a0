# What the errors' shape is worth. Compare shd_to_dag, the distance to the true DAG: bge stops at
# the equivalence class, and dp can direct every edge unless the errors are Gaussian.
format: 1
kind: learn
title: Whole graphs from non-Gaussian data

priors:
  bge: bge
  dp: {name: dp, forms: linear}

simulate:
  variables: 8
  degree: 3
  n: 500

grid:
  simulate.errors: [bimodal, heavy-tailed, skewed, gaussian]

replicates: 10

# Does age act on blood pressure directly, or only through weight? (La Rocca and Consonni)
# The priors come from Wermuth's published table. Simulated patients are then added, ten at a
# time, until the probability of the null graph leaves the thresholds.
format: 1
kind: monitor
title: Age, weight and blood pressure

graphs:
  "null": age -> weight -> pressure
  direct: age -> weight -> pressure; age -> pressure

priors:
  conjugate: &conjugate
    name: conjugate
    study:  # Wermuth (1993): 98 patients with hypertension
      n: 98
      names: [age, weight, pressure]
      means: [32.74, 0.42, 128.31]
      sds: [11.67, 0.04, 13.47]
      correlation:
        - [1]
        - [0.390, 1]
        - [0.139, 0.371, 1]
  moment: {name: moment, h: 1, base: *conjugate}

simulate:
  equations:
    age: {intercept: 30, sd: 10}
    weight: {intercept: 0.4, slopes: {age: 0.001}, sd: 0.04}
    # The null graph is true. Give age a slope of -0.1 to make it false.
    pressure: {intercept: 80, slopes: {age: 0, weight: 100}, sd: 10}

thresholds: [0.05, 0.95]
batch: 10
growth: 0.02  # Later batches grow, to 2% of the patients so far.
max_n: 100000

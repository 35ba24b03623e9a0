# La Rocca and Consonni's Figure 2: how fast each prior learns that the null graph is true, or
# false. The same runs give each prior's sample size at stopping and its rate of wrong stops.
format: 1
kind: monitor
title: Learning curves of the conjugate and moment priors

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
    pressure: {intercept: 80, slopes: {age: 0, weight: 100}, sd: 10}

grid:
  age_effect:
    "0": {simulate.equations.pressure.slopes.age: 0}
    "-0.1": {simulate.equations.pressure.slopes.age: -0.1}

replicates: 100
curve: [10, 20, 50, 100, 200, 500, 1000, 2000, 5000, 10000, 20000, 50000, 100000]
thresholds: [0.05, 0.95]
batch: 20
growth: 0.15  # Later batches grow, to 15% of the patients so far.
max_n: 100000

# The simulation study of Miyazaki, Hoshino and Shigemasu: how often the marginal likelihood picks
# the true model, out of 100 data sets of 100 rows. `published` is their count.
#
# Their slides leave two things open. The second figure of each normal is read here as a variance,
# and case 3 takes case 1's x.
format: 1
kind: compare
title: The form and the direction of a path, with Dirichlet process errors

prior: &linear {name: dp, forms: [linear], concentration: 3, truncation: 10}

simulate:
  n: 100
  equations:
    x: {errors: {weights: [1], means: [0], variances: [10]}}
    y:
      slopes: {x: 0.5}
      errors: {weights: [0.5, 0.5], means: [-2, 2], variances: [0.5, 2]}

replicates: 100

grid:
  comparison:
    "case 1, form":
      graphs: &forms
        linear: x -> y
        cubic: {graph: x -> y, prior: {<<: *linear, forms: [cubic]}}
      truth: linear
      published: 87
    "case 1, direction":
      graphs: &directions {forward: x -> y, backward: y -> x}
      truth: forward
      published: 92
    "case 2, form":
      simulate.equations.x.errors: &two_groups
        {weights: [0.3, 0.7], means: [-2, 2], variances: [1, 2]}
      graphs: *forms
      truth: linear
      published: 78
    "case 2, direction":
      simulate.equations.x.errors: *two_groups
      graphs: *directions
      truth: forward
      published: 72
    "case 3, form":
      simulate.equations.y.slopes: {}
      simulate.equations.y.cubic: {x: 0.5}
      graphs: *forms
      truth: cubic
      published: 85
    "case 3, direction, cubic allowed":
      simulate.equations.y.slopes: {}
      simulate.equations.y.cubic: {x: 0.5}
      prior.forms: [linear, cubic]
      graphs: *directions
      truth: forward
      published: 42
    # Both candidates are wrong here, so a precise estimate need not favour the true direction.
    "case 3, direction, linear only":
      simulate.equations.y.slopes: {}
      simulate.equations.y.cubic: {x: 0.5}
      graphs: *directions
      truth: forward
      published: 42

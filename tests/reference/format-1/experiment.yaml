# With results.json, a file pair as release 0.1.0 stored it. Later releases must open both.
format: 1
kind: compare
data: {n: 98, names: [a, b, c], correlation: [[1], [0.39, 1], [0.139, 0.371, 1]]}
graphs: {chain: a -> b -> c, direct: a -> b -> c; a -> c}
prior: {name: moment, h: 1, base: bge}

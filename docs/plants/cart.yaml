# A cart whose motor delivers its force only to within 60%, and whose friction varies.
a:
  - [1, 0.1]
  - [0, 0.98]
b:
  - [0.005]
  - [0.1]
noise_terms:
  - b: [[0.005], [0.1]]
    variance: 0.36
  - a: [[0, 0], [0, 0.05]]
additive_stddev: [0.01, 0.05]
state_cost: [10, 1]
action_cost: 0.01
states:
  - {name: position, scale: 0.05}
  - {name: velocity, scale: 0.1}
actions:
  - {name: force, scale: 0.5}

name: corn-learning-rate
project: plant3d
program: plant3d.fit
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - --task=corn_completion
  - ${args}
method: grid
metric:
  name: val/cd
  goal: minimize
parameters:
  model.lr:
    values: [0.0001, 0.0003, 0.001, 0.003, 0.01]

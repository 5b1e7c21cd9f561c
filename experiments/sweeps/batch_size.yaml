name: corn-batch-size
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
  data.batch_size:
    values: [4, 8, 16, 32, 64]

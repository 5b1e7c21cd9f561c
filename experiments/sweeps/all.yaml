name: corn-all
project: plant3d
program: plant3d.fit
command:
  - ${env}
  - ${interpreter}
  - -m
  - ${program}
  - --task=corn_completion
  - ${args}
method: random
run_cap: 20
metric:
  name: val/cd
  goal: minimize
parameters:
  data.batch_size:
    values: [4, 8, 16, 32, 64]
  model.grid_scale:
    values: [32, 64, 128]
  model.lr:
    distribution: log_uniform_values
    min: 0.0001
    max: 0.01

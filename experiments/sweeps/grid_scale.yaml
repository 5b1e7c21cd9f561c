name: corn-grid-scale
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
  model.grid_scale:
    values: [32, 64, 128]

title: "Corn Figure 9: batch size"
task: corn_completion
group: corn
presets:
  small:
    data.samples_per_epoch: 2000
    trainer.check_val_every_n_epoch: 1000  # once, at the end
columns:
  cd: CD ×10⁴
  f_score: F@1%
  steps: Steps
  raw_cd: Raw CD ×10⁴
bases:
  msgrnet:
    presets:
      small: {model.network: msgrnet, model.grid_only_share: 1, trainer.max_epochs: 11}
rows:
  - name: 4
    settings: {data.batch_size: 4}
    base: msgrnet
    presets: &point_layers
      small: {model.grid_only_share: 0, model.lr: 0.003, data.samples_per_epoch: 1280, trainer.max_epochs: 1}
  - name: 8
    settings: {data.batch_size: 8}
    base: msgrnet
    presets: *point_layers
  - name: 16
    settings: {data.batch_size: 16}
    base: msgrnet
    presets: *point_layers
  - name: 32
    seeds: [0, 1, 2]
    settings: {data.batch_size: 32}
    paper: {cd: 1.258, f_score: 0.843}
    base: msgrnet
    presets: *point_layers
  - name: 64
    settings: {data.batch_size: 64}
    base: msgrnet
    presets: *point_layers
notes: >
  Every row sees the same samples, as in the paper. Its text gives figures for a batch of 32 only, with a time
  of 11.417 s that we take to be an epoch's. At the small preset all rows start from one trained grid, whose
  steps are included. `make gpu-check` times a step at each size.

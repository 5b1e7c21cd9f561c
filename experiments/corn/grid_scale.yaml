title: "Corn Figure 11: grid scale"
task: corn_completion
group: corn
presets:
  small:
    data.samples_per_epoch: 2000
    trainer.check_val_every_n_epoch: 1000  # once, at the end
columns:
  cd: CD ×10⁴
  f_score: F@1%
  gap_recall: Gap recall
  raw_cd: Raw CD ×10⁴
  raw_f_score: Raw F@1%
  samples: Samples seen
bases:
  msgrnet:
    presets:
      small: {model.network: msgrnet, model.grid_only_share: 1, trainer.max_epochs: 11}
rows:
  - name: 32
    settings: {model.grid_scale: 32}
    base: msgrnet
    presets: &adapting
      small: {trainer.max_epochs: 1, model.grid_only_share: 0.5, model.lr: 0.005}
  - name: 64
    seeds: [0, 1, 2]
    settings: {model.grid_scale: 64}
    paper: {cd: 1.258, f_score: 0.843}
    base: msgrnet
    presets: *adapting
  - name: 128
    settings: {model.grid_scale: 128}
    base: msgrnet
    presets: *adapting
notes: >
  The paper's text gives figures for 64 only. At the small preset all rows start from one grid of 64, which favours that row.

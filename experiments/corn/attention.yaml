title: "Corn §4.1: the number of offset-attention modules"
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
bases:  # the grid alone, which attention does not touch
  msgrnet:
    presets:
      small: {model.network: msgrnet, model.grid_only_share: 1, trainer.max_epochs: 11}
rows:
  - name: 1
    settings: {model.attention_modules: 1}
    paper: {cd: 1.302, f_score: 0.840}
    base: msgrnet
    presets: &point_layers
      small: {trainer.max_epochs: 2, model.grid_only_share: 0, model.lr: 0.003}
  - name: 2
    seeds: [0, 1, 2]
    settings: {model.attention_modules: 2}
    paper: {cd: 1.258, f_score: 0.843}
    base: msgrnet
    presets: *point_layers
  - name: 3
    settings: {model.attention_modules: 3}
    base: msgrnet
    presets: *point_layers
  - name: 4
    settings: {model.attention_modules: 4}
    base: msgrnet
    presets: *point_layers
notes: >
  The paper's GPU had too little memory for more than two modules.

title: "Corn Table 1: multi-scale blocks and offset-attention"
task: corn_completion
group: corn
curves: [train/dense_cd]
presets:
  small:
    data.samples_per_epoch: 560
    trainer.check_val_every_n_epoch: 1000  # once, at the end
columns:
  cd: CD ×10⁴
  f_score: F@1%
  gap_recall: Gap recall
  raw_cd: Raw CD ×10⁴
  raw_f_score: Raw F@1%
  samples: Samples seen
bases:  # the grid alone, which attention does not touch
  grnet:
    presets:
      small: {model.network: grnet, model.grid_only_share: 1, minutes: 36}
  msgrnet:
    presets:
      small: {model.network: msgrnet, model.grid_only_share: 1, minutes: 36}
rows:
  - name: GRNet
    settings: {model.network: grnet}
    paper: {cd: 1.439, f_score: 0.825}
    base: grnet
    presets: &point_layers
      small: {minutes: 9, model.grid_only_share: 0, model.lr: 0.003}
  - name: GRNet+OA
    settings: {model.network: grnet_oa}
    paper: {cd: 1.360, f_score: 0.836}
    base: grnet
    presets: *point_layers
  - name: MSGRNet
    settings: {model.network: msgrnet}
    paper: {cd: 1.327, f_score: 0.838}
    base: msgrnet
    presets: *point_layers
  - name: MSGRNet+OA
    settings: {model.network: msgrnet_oa}
    paper: {cd: 1.258, f_score: 0.843}
    base: msgrnet
    presets: *point_layers

title: "Corn Table 1: multi-scale blocks and offset-attention"
task: corn_completion
group: corn
curves: [train/dense_cd]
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
  grnet:
    presets:
      small: {model.network: grnet, model.grid_only_share: 1, trainer.max_epochs: 11}
  msgrnet:
    presets:
      small: {model.network: msgrnet, model.grid_only_share: 1, trainer.max_epochs: 11}
  msgrnet_paper_protocol:
    presets:
      small: {model.network: msgrnet, model.grid_only_share: 1, trainer.max_epochs: 11, data.protocol: paper}
rows:
  - name: GRNet
    settings: {model.network: grnet}
    paper: {cd: 1.439, f_score: 0.825}
    base: grnet
    presets: &point_layers
      small: {trainer.max_epochs: 2, model.grid_only_share: 0, model.lr: 0.003}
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
    seeds: [0, 1, 2]
    settings: {model.network: msgrnet_oa}
    paper: {cd: 1.258, f_score: 0.843}
    base: msgrnet
    presets: *point_layers
  - name: MSGRNet+OA, the paper's protocol
    settings: {model.network: msgrnet_oa, data.protocol: paper}
    paper: {cd: 1.258, f_score: 0.843}
    base: msgrnet_paper_protocol
    presets: *point_layers
notes: >
  The last row is normalised and scored as in the paper: each axis by the complete plant's extent, which no real use knows.

title: "Corn: the same row over three seeds"
task: corn_completion
group: corn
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
bases:
  msgrnet:
    presets:
      small: {model.network: msgrnet, model.grid_only_share: 1, minutes: 36}
rows:
  - name: MSGRNet+OA
    seeds: [0, 1, 2]
    base: msgrnet
    presets: &point_layers
      small: {minutes: 9, model.grid_only_share: 0, model.lr: 0.003}
notes: A seed changes the first weights and the training samples.

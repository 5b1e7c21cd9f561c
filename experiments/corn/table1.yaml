title: "Corn Table 1: multi-scale blocks and offset-attention"
task: corn_completion
group: corn
curves: [train/dense_cd]
presets:
  small:
    minutes: 8
    data.samples_per_epoch: 560
    trainer.check_val_every_n_epoch: 1000  # once, at the end
columns:
  cd: CD ×10⁴
  f_score: F@1%
  gap_recall: Gap recall
  raw_cd: Raw CD ×10⁴
  raw_f_score: Raw F@1%
  samples: Samples seen
rows:
  - name: GRNet
    settings: {model.network: grnet}
    paper: {cd: 1.439, f_score: 0.825}
  - name: GRNet+OA
    settings: {model.network: grnet_oa}
    paper: {cd: 1.360, f_score: 0.836}
  - name: MSGRNet
    settings: {model.network: msgrnet}
    paper: {cd: 1.327, f_score: 0.838}
  - name: MSGRNet+OA
    settings: {model.network: msgrnet_oa}
    paper: {cd: 1.258, f_score: 0.843}

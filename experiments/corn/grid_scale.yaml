title: "Corn Figure 11: grid scale"
task: corn_completion
group: corn
presets:
  small:
    minutes: 20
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
  - name: 32
    settings: {model.grid_scale: 32}
  - name: 64
    settings: {model.grid_scale: 64}
    paper: {cd: 1.258, f_score: 0.843}
  - name: 128
    settings: {model.grid_scale: 128}
notes: >
  The paper's text gives figures for 64 only.

title: "Corn Figure 9: batch size"
task: corn_completion
group: corn
plot: [cd, f_score, training_minutes]
presets:
  small:
    data.samples_per_epoch: 1280
    trainer.max_epochs: 1
columns:
  cd: CD ×10⁴
  f_score: F@1%
  training_minutes: Minutes of training
  steps: Steps
  raw_cd: Raw CD ×10⁴
rows:
  - name: 4
    settings: {data.batch_size: 4}
  - name: 8
    settings: {data.batch_size: 8}
  - name: 16
    settings: {data.batch_size: 16}
  - name: 32
    settings: {data.batch_size: 32}
    paper: {cd: 1.258, f_score: 0.843}
  - name: 64
    settings: {data.batch_size: 64}
notes: >
  Every row sees the same samples, as in the paper. Its text gives figures for a batch of 32 only, with a time
  of 11.417 s that we take to be an epoch's.

title: "Corn: the same row over three seeds"
task: corn_completion
group: corn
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
  - name: MSGRNet+OA, long budget
    seeds: [0, 1, 2]
  - name: MSGRNet+OA, short budget
    seeds: [0, 1, 2]
    presets: {small: {minutes: 2}, paper: {trainer.max_epochs: 60}}
notes: >
  A seed changes the first weights and the training samples. At the small preset, the long budget is that of
  Tables 1 and 2, and the short one that of the other tables.

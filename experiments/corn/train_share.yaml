title: "Corn Figure 10: the ratio of training to held-out plants"
task: corn_completion
group: corn
presets:
  small:
    data.samples_per_epoch: 2000
    trainer.max_epochs: 3
    trainer.check_val_every_n_epoch: 1000  # once, at the end
columns:
  cd: CD ×10⁴
  f_score: F@1%
  val/cd: Held-out CD ×10⁴
  val/input_cd: Held-out input CD ×10⁴
  train_plants: Training plants
  val_plants: Held-out plants
rows:
  - name: "60:40"
    settings: {data.train_share: 0.6}
  - name: "70:30"
    settings: {data.train_share: 0.7}
  - name: "75:25"
    settings: {data.train_share: 0.75}
  - name: "80:20"
    settings: {data.train_share: 0.8}
  - name: "90:10"
    seeds: [0, 1, 2]
    settings: {data.train_share: 0.9}
    paper: {cd: 1.258, f_score: 0.843}
notes: >
  The training and validation plants are pooled and split again, by plant. The first two columns are on the test
  plants, which are the same in every row. The held-out plants change with the ratio, as the paper's test set
  does. Its text gives figures for 90:10 only.

title: "Citrus: the paper's 110 trees, over the folds of a cross-validation"
task: citrus_lai
group: citrus
settings:
  model.lr_schedule: constant
  model.loss: l1
  model.lr: 0.001
presets:
  small: {model.lr_schedule: decay, data.simulated_trees: 110, data.samples_per_epoch: 1600, trainer.max_epochs: 4}
columns:
  mae: Test MAE
  r2: Test R²
  constant_mae: MAE of a constant
rows:
  - {name: VoVNet, settings: {model.network: vovnet}, seeds: &folds [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}
  - {name: PCNet, settings: {model.network: pcnet}, seeds: *folds}
  - {name: VPNet, settings: {model.network: vpnet}, seeds: *folds}
notes: >
  Seeds 0 to 9 test every tree once, each with a 7:2:1 split. Add seeds 10 to 19 to repeat it on another shuffle.

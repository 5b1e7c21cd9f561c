title: "Citrus: VPNet over the folds of a cross-validation"
task: citrus_lai
group: citrus
settings:
  model.network: vpnet
  model.lr_schedule: constant
  model.loss: l1
  model.lr: 0.001
presets:
  small: {data.simulated_trees: 110, trainer.max_epochs: 15}
columns:
  mae: Test MAE
  r2: Test R²
  constant_mae: MAE of a constant
rows:
  - name: L1, rate 0.001
    seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
notes: >
  Seeds 0 to 9 test every tree once, each with a 7:2:1 split. Add seeds 10 to 19 to repeat it on another shuffle.

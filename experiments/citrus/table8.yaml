title: "Citrus Table 8 and Figure 13: PCNet's activation and normalisation"
task: citrus_lai
group: citrus
settings:
  model.network: pcnet
  model.lr_schedule: constant
  model.loss: l1
  model.lr: 0.001
presets:
  small:
    model.lr_schedule: decay
    data.simulated_trees: 2200
    data.samples_per_epoch: 16000
    trainer.max_epochs: 3
columns:
  val/mae: Validation MAE
  val/mse: Validation MSE
  val/r2: Validation R²
  mae: Test MAE
  mse: Test MSE
  r2: Test R²
plot: [mae, r2]
curves: [val/mae, val/mse, val/r2]
rows:
  - name: "A: ReLU, min-max"
    settings: {model.activation: relu}
  - name: "B: SELU, min-max"
    seeds: [0, 1, 2]
    paper: {val/mae: 0.079, val/mse: 0.01, val/r2: 0.864, mae: 0.123, mse: 0.021, r2: 0.74}
  - name: "C: SELU, raw values"
    settings: {model.normalisation: none}
  - name: SELU, one scale for all trees
    settings: {model.normalisation: shared}
notes: >
  The paper gives only curves for A and C, whose R² stay near or below 0. Row B is its Table 5's first row. The last
  row is ours: min-max scaling erases a crown's size.

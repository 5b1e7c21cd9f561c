title: "Citrus Table 4 and Figure 9: VoVNet on images"
task: citrus_lai
group: citrus
settings:
  model.network: vovnet
  model.lr_schedule: constant
presets:
  small:
    model.lr_schedule: decay
    data.simulated_trees: 2200
    data.samples_per_epoch: 16000
    trainer.max_epochs: 2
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
  - name: L1, rate 0.001
    seeds: [0, 1, 2]
    settings: {model.loss: l1, model.lr: 0.001}
    paper: {val/mae: 0.087, val/mse: 0.013, val/r2: 0.814, mae: 0.149, mse: 0.037, r2: 0.535}
  - name: L1, rate 0.0001
    settings: {model.loss: l1, model.lr: 0.0001}
    paper: {val/mae: 0.092, val/mse: 0.015, val/r2: 0.795, mae: 0.15, mse: 0.034, r2: 0.575}
  - name: L1, rate 0.00001
    settings: {model.loss: l1, model.lr: 0.00001}
    paper: {val/mae: 0.11, val/mse: 0.019, val/r2: 0.731, mae: 0.129, mse: 0.028, r2: 0.647}
  - name: L2, rate 0.001
    settings: {model.loss: l2, model.lr: 0.001}
    paper: {val/mae: 0.09, val/mse: 0.014, val/r2: 0.802, mae: 0.174, mse: 0.047, r2: 0.407}
  - name: L2, rate 0.0001
    settings: {model.loss: l2, model.lr: 0.0001}
    paper: {val/mae: 0.092, val/mse: 0.013, val/r2: 0.813, mae: 0.149, mse: 0.035, r2: 0.561}
  - name: L2, rate 0.00001
    settings: {model.loss: l2, model.lr: 0.00001}
    paper: {val/mae: 0.112, val/mse: 0.02, val/r2: 0.727, mae: 0.159, mse: 0.04, r2: 0.494}

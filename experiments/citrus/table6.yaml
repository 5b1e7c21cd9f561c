title: "Citrus Table 6 and Figures 11 and 12: VPNet on images and clouds"
task: citrus_lai
group: citrus
settings:
  model.network: vpnet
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
gallery: [all]
rows:
  - name: L1, rate 0.001
    seeds: [0, 1, 2]
    settings: {model.loss: l1, model.lr: 0.001}
    paper: {val/mae: 0.062, val/mse: 0.005, val/r2: 0.914, mae: 0.078, mse: 0.008, r2: 0.861}
  - name: L1, rate 0.0001
    settings: {model.loss: l1, model.lr: 0.0001}
    paper: {val/mae: 0.114, val/mse: 0.019, val/r2: 0.825, mae: 0.08, mse: 0.009, r2: 0.829}
  - name: L1, rate 0.00001
    settings: {model.loss: l1, model.lr: 0.00001}
    paper: {val/mae: 0.117, val/mse: 0.017, val/r2: 0.841, mae: 0.066, mse: 0.01, r2: 0.805}
  - name: L2, rate 0.001
    settings: {model.loss: l2, model.lr: 0.001}
    paper: {val/mae: 0.076, val/mse: 0.009, val/r2: 0.834, mae: 0.079, mse: 0.009, r2: 0.849}
  - name: L2, rate 0.0001
    settings: {model.loss: l2, model.lr: 0.0001}
    paper: {val/mae: 0.115, val/mse: 0.019, val/r2: 0.804, mae: 0.101, mse: 0.017, r2: 0.813}
  - name: L2, rate 0.00001
    settings: {model.loss: l2, model.lr: 0.00001}
    paper: {val/mae: 0.124, val/mse: 0.02, val/r2: 0.816, mae: 0.081, mse: 0.012, r2: 0.765}

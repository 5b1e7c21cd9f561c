title: "Citrus Table 5 and Figure 10: PCNet on clouds"
task: citrus_lai
group: citrus
settings:
  model.network: pcnet
  model.lr_schedule: constant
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
  - name: L1, rate 0.001
    seeds: [0, 1, 2]
    settings: {model.loss: l1, model.lr: 0.001}
    paper: {val/mae: 0.079, val/mse: 0.01, val/r2: 0.864, mae: 0.123, mse: 0.021, r2: 0.74}
  - name: L1, rate 0.0001
    settings: {model.loss: l1, model.lr: 0.0001}
    paper: {val/mae: 0.096, val/mse: 0.014, val/r2: 0.797, mae: 0.11, mse: 0.017, r2: 0.783}
  - name: L1, rate 0.00001
    settings: {model.loss: l1, model.lr: 0.00001}
    paper: {val/mae: 0.085, val/mse: 0.01, val/r2: 0.863, mae: 0.078, mse: 0.014, r2: 0.815}
  - name: L2, rate 0.001
    settings: {model.loss: l2, model.lr: 0.001}
    paper: {val/mae: 0.133, val/mse: 0.026, val/r2: 0.644, mae: 0.194, mse: 0.058, r2: 0.279}
  - name: L2, rate 0.0001
    settings: {model.loss: l2, model.lr: 0.0001}
    paper: {val/mae: 0.082, val/mse: 0.01, val/r2: 0.86, mae: 0.096, mse: 0.016, r2: 0.796}
  - name: L2, rate 0.00001
    settings: {model.loss: l2, model.lr: 0.00001}
    paper: {val/mae: 0.093, val/mse: 0.015, val/r2: 0.791, mae: 0.126, mse: 0.026, r2: 0.671}

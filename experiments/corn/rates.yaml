title: "Corn: the learning rates of Table 2's rivals"
task: corn_completion
group: corn
settings:
  data.samples_per_epoch: 2400
  trainer.max_epochs: 1
  trainer.limit_val_batches: 24
  trainer.limit_test_batches: 1
columns:
  val/cd: Validation CD ×10⁴
  val/f_score: Validation F@1%
against: model.lr
rows:
  - {name: "PCN, 0.0003", settings: {model.network: pcn, model.lr: 0.0003}}
  - {name: "PCN, 0.001", settings: {model.network: pcn, model.lr: 0.001}}
  - {name: "PCN, 0.003", settings: {model.network: pcn, model.lr: 0.003}}
  - {name: "ShapeInversion, 0.0001", settings: {model.network: shape_inversion, model.lr: 0.0001}}
  - {name: "ShapeInversion, 0.0003", settings: {model.network: shape_inversion, model.lr: 0.0003}}
  - {name: "ShapeInversion, 0.001", settings: {model.network: shape_inversion, model.lr: 0.001}}
  - {name: "SeedFormer, 0.001", settings: {model.network: seedformer, model.lr: 0.001}}
  - {name: "SeedFormer, 0.003", settings: {model.network: seedformer, model.lr: 0.003}}
  - {name: "SeedFormer, 0.01", settings: {model.network: seedformer, model.lr: 0.01}}
  - {name: "PMP-Net++, 0.001", settings: {model.network: pmpnet_pp, model.lr: 0.001}}
  - {name: "PMP-Net++, 0.003", settings: {model.network: pmpnet_pp, model.lr: 0.003}}
  - {name: "PMP-Net++, 0.01", settings: {model.network: pmpnet_pp, model.lr: 0.01}}
notes: Short runs, scored on 24 validation scans. Each network's `small` preset has the rate with the lowest CD.

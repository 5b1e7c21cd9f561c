# The networks of wheat_reconstruction, with their presets. `Registry` describes an entry.

attngan_points:
  class: plant3d.models.wheat.chain.AttnGanPoints
  paper: &paper
    model.lr: 2.0e-4
    model.lr_schedule: constant
    data.batch_size: 20
    data.studio_share: 1.0
    trainer.max_epochs: 1200
    trainer.check_val_every_n_epoch: 50
  small:
    <<: &small
      model.lr: 3.0e-3
      model.lr_schedule: decay
      data.batch_size: 16
      data.samples_per_epoch: 16000
      data.simulated_plants: 1200
      trainer.max_epochs: 1
    model.width: 8
    model.image_size: 64
    model.image_encoder: small
    model.optimizer: muon
    model.damsm_lr: 4.0e-3
    model.points_lr: 3.0e-3
    model.steady: true
    model.damsm_weight: 0.2
    data.samples_per_epoch: 48000
    data.studio_share: 1.0

grass_parameters:  # ours has no paper: that preset is the bundled model's recipe
  class: plant3d.models.wheat.grass_parameters.GrassParameters
  paper:
    <<: *small
    data.batch_size: 24
    data.samples_per_epoch: 30000
    data.simulated_plants: 10000
    data.studio_share: 0.5
    trainer.max_epochs: 3
  small: *small

own:
  paper: *paper
  small: {<<: *small, model.lr: 1.0e-3, data.studio_share: 1.0}

# The networks of citrus_lai, with their presets. `Registry` describes an entry.

vpnet:
  class: plant3d.models.lai.paper.VPNet
  paper: &paper
    model.lr: 1.0e-3
    model.lr_schedule: constant
    data.batch_size: 16
    trainer.max_epochs: 500
    trainer.check_val_every_n_epoch: 1
  small:
    <<: &small
      model.lr: 1.0e-3
      model.lr_schedule: decay
      data.batch_size: 16
      data.samples_per_epoch: 320
      data.simulated_trees: 330
      data.augment: true
      trainer.max_epochs: 20
    model.width: 16
    model.image_size: 64
    model.input_points: 512

vovnet:
  class: plant3d.models.lai.paper.VoVNet
  paper: {<<: *paper, model.lr: 1.0e-5}
  small: {<<: *small, model.width: 16, model.image_size: 64}

pcnet:
  class: plant3d.models.lai.paper.PCNet
  paper: {<<: *paper, model.lr: 1.0e-5}
  small: {<<: *small, model.width: 16, model.input_points: 512}

canopy_fusion:  # ours has no paper: that preset is the bundled model's recipe
  class: plant3d.models.lai.canopy_fusion.CanopyFusion
  paper:
    model.lr: 3.0e-3
    model.lr_schedule: decay
    model.loss: within_site
    data.batch_size: 32
    data.samples_per_epoch: 64000
    data.simulated_trees: 3000
    data.simulated_orchards: 250
    data.by_site: true
    trainer.max_epochs: 1
  small: {<<: *small, model.lr: 3.0e-3}

calibrated:
  class: plant3d.models.lai.regressions.Calibrated
  paper: &closed_form {trainer.max_epochs: 0}
  small: *closed_form

ridge:
  class: plant3d.models.lai.regressions.Ridge
  paper: *closed_form
  small: *closed_form

own:
  paper: *paper
  small: *small

# The networks of corn_organs, with their presets. `Registry` describes an entry.

organ_labeller:  # ours has no paper: that preset is the bundled model's recipe
  class: plant3d.models.organs.organ_labeller.OrganLabeller
  small:
    <<: &small
      model.lr: 1.5e-3
      model.lr_schedule: decay
      data.batch_size: 8
      data.samples_per_epoch: 800
      data.simulated_share: 0.5
      trainer.max_epochs: 5
      trainer.gradient_clip_val: 2.0
    model.clutter: true
  paper:
    <<: &paper {<<: *small, data.samples_per_epoch: 3200, data.simulated_plants: 2000, trainer.max_epochs: 6}
    model.clutter: true

own:
  paper: *paper
  small: *small

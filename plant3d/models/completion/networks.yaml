# The networks of corn_completion, with their presets. `Registry` describes an entry.

msgrnet_oa:
  class: plant3d.models.completion.grnet.GRNet
  fixed: {multiscale: true}
  paper: &paper
    model.lr: 1.0e-4
    model.lr_schedule: halve
    data.batch_size: 32
    trainer.max_epochs: 300
    trainer.check_val_every_n_epoch: 5
    cpu: {data.batch_size: 2}  # the published batches do not fit a laptop's memory
  small: &msgrnet
    <<: &grnet
      model.lr: 1.0e-2
      model.lr_schedule: decay
      model.optimizer: muon
      model.width: 8
      model.grid_extent: 0.64
      model.coarse_points: 1024
      model.target_points: 8192
      model.grid_bias: -6.0
      model.occupancy_threshold: 3.5
      model.grid_only_share: 0.8
      model.offset_scale: 0.1
      model.gridding_loss_weight: 1.0
      data.batch_size: 4
      data.samples_per_epoch: 1400
      trainer.max_epochs: 4
    model.fusion_kernel: 1

msgrnet:
  class: plant3d.models.completion.grnet.GRNet
  fixed: {multiscale: true, attention_modules: 0}
  paper: *paper
  small: *msgrnet

grnet_oa:
  class: plant3d.models.completion.grnet.GRNet
  fixed: {multiscale: false, fusion_kernel: 3}
  paper: *paper
  small: *grnet

grnet:
  class: plant3d.models.completion.grnet.GRNet
  fixed: {multiscale: false, fusion_kernel: 3, attention_modules: 0}
  paper: *paper
  small: *grnet

pcn:
  class: plant3d.models.completion.pcn.PCN
  paper: &constant {<<: *paper, model.lr_schedule: constant}
  small:
    <<: &small
      model.lr: 1.0e-3
      model.lr_schedule: decay
      data.batch_size: 8
      data.samples_per_epoch: 1000
      trainer.max_epochs: 5
    model.width: 16
    model.target_points: 4096

shape_inversion:  # every validation scan takes a whole inversion
  class: plant3d.models.completion.shape_inversion.ShapeInversion
  paper: {<<: *constant, trainer.max_epochs: 2000, trainer.check_val_every_n_epoch: 2000}
  small:
    <<: *small
    model.width: 16
    model.inversion_steps: 15
    model.inversion_starts: 64
    data.samples_per_epoch: 8000
    trainer.max_epochs: 1

seedformer:
  class: plant3d.models.completion.seedformer.SeedFormer
  paper: {<<: *constant, model.lr: 1.0e-3, data.batch_size: 48, trainer.max_epochs: 400}
  small:
    <<: *small
    model.width: 16
    model.input_points: 512
    model.target_points: 4096
    data.batch_size: 4
    data.samples_per_epoch: 560

pmpnet_pp:
  class: plant3d.models.completion.pmpnet_pp.PMPNetPlusPlus
  paper: {<<: *constant, model.lr: 1.0e-3, data.batch_size: 16, trainer.max_epochs: 400}
  small:
    <<: *small
    model.width: 16
    model.input_points: 1024
    model.target_points: 8192
    data.samples_per_epoch: 1600
    trainer.max_epochs: 2

leaf_completer:  # ours has no paper: that preset is the bundled model's recipe
  class: plant3d.models.completion.leaf_completer.LeafCompleter
  paper:
    <<: &ours {<<: *small, data.simulated_share: 0.4, trainer.gradient_clip_val: 5.0}
    model.lr: 2.0e-3
    model.lr_cycle_steps: 11000
    model.second_from: 14850
    data.samples_per_epoch: 4400
    data.simulated_plants: 2000
    trainer.max_epochs: 36
    trainer.check_val_every_n_epoch: 4
  small: {<<: *ours, model.lr: 3.0e-3, model.width: 96, model.second_depth: 0, data.samples_per_epoch: 1600}

own:
  paper: *paper
  small: *small

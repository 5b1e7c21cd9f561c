# The networks of citrus_detection, with their presets. `Registry` describes an entry.

yolov5s:
  class: plant3d.models.detection.yolov5.YoloV5
  paper: &paper
    model.lr: 1.0e-2
    model.lr_schedule: decay
    data.batch_size: 16
    data.samples_per_epoch: 640
    trainer.max_epochs: 300
    trainer.check_val_every_n_epoch: 5
  small:
    <<: &small
      model.lr: 4.0e-3
      model.lr_schedule: decay
      model.image_size: 224
      data.batch_size: 8
      data.samples_per_epoch: 1600
      trainer.max_epochs: 4
    model.width: 16
    model.optimizer: muon

centernet:  # ours has no paper: that preset is the bundled model's recipe
  class: plant3d.models.detection.centernet.CenterNet
  paper:
    <<: &centernet {<<: *small, model.lr: 2.0e-3, model.image_size: 192, data.batch_size: 12, data.recolour: 0.5}
    model.pretrained_backbone: true
    model.frozen_stages: 1
    data.mosaic: 0.25
    data.simulated_share: 0.7
    data.simulated_photos: 1200
    data.samples_per_epoch: 6000
    trainer.max_epochs: 6
    trainer.check_val_every_n_epoch: 6
  small: *centernet

own:
  paper: {<<: *paper, model.lr: 1.0e-3}
  small: {<<: *small, model.lr: 1.0e-3}

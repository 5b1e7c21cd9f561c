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

own:
  paper: {<<: *paper, model.lr: 1.0e-3}
  small: {<<: *small, model.lr: 1.0e-3}

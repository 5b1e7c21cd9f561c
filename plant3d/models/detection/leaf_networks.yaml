# The networks of wheat_detection, with their presets. `Registry` describes an entry.

yolov4:
  class: plant3d.models.detection.yolov4.YoloV4
  paper: &paper
    model.lr: 1.3e-3
    model.lr_schedule: decay
    model.multi_scale: true
    data.batch_size: 16
    data.samples_per_epoch: 5000
    data.simulated_photos: 5000
    trainer.max_epochs: 200
    trainer.check_val_every_n_epoch: 5
  small:
    <<: &small
      model.lr: 4.0e-3
      model.lr_schedule: decay
      model.image_size: 192
      data.batch_size: 8
      data.samples_per_epoch: 1600
      data.simulated_photos: 800
      data.mosaic: 0.1
      trainer.max_epochs: 4
    model.width: 8
    model.depth: 1
    model.optimizer: muon

cascade:  # ours has no paper: that preset is the bundled model's recipe
  class: plant3d.models.detection.cascade.Cascade
  paper:
    model.lr: 2.5e-3
    model.lr_schedule: decay
    model.image_size: 448
    data.batch_size: 10
    data.samples_per_epoch: 6000
    data.simulated_photos: 9000
    data.mosaic: 0.0
    data.favour_rare: true
    trainer.max_epochs: 8
  small: {<<: *small, model.image_size: 320, data.samples_per_epoch: 1000}

yolov5s:
  class: plant3d.models.detection.yolov5.YoloV5
  small: &yolov5s
    {<<: *small, model.width: 16, model.image_size: 224, model.optimizer: muon, data.samples_per_epoch: 2000}
  paper:
    <<: *yolov5s
    model.lr: 3.0e-3
    model.image_size: 288
    data.batch_size: 12
    data.samples_per_epoch: 12000
    data.simulated_photos: 5000
    data.mosaic: 0.0

own:
  paper: *paper
  small: {<<: *small, model.lr: 1.0e-3}

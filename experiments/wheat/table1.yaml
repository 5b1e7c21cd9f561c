title: "Wheat Table 1 and Figure 4: attention, multi-scale training and image size"
task: wheat_detection
group: wheat
settings:
  model.network: yolov4
presets:
  small:
    model.width: 16
    model.identity_attention: true
    model.lr: 0.001
    data.batch_size: 48
    data.simulated_photos: 10000
    data.samples_per_epoch: 6000
    trainer.max_epochs: 1
    trainer.check_val_every_n_epoch: 1000  # once, at the end
columns:
  map50: mAP@0.5
  f1: F1
plot: [map50]
curves: [train/loss]
bases:
  yolov4:
    presets:
      small: {model.image_size: 288, model.multi_scale: true, model.lr: 0.004, trainer.max_epochs: 18, seed: 0, data.seed: 0}
rows:
  - name: "416"
    settings: {model.attention: none, model.multi_scale: false}
    presets: {paper: {model.image_size: 416}, small: {model.image_size: 256}}
    base: yolov4
    paper: {map50: 0.877}
  - name: "512"
    settings: {model.attention: none, model.multi_scale: false}
    presets: {paper: {model.image_size: 512}, small: {model.image_size: 320}}
    base: yolov4
    paper: {map50: 0.788}
  - name: "416, SE"
    settings: {model.attention: se, model.multi_scale: false}
    presets: {paper: {model.image_size: 416}, small: {model.image_size: 256}}
    base: yolov4
    paper: {map50: 0.887}
  - name: "416, CBAM"
    settings: {model.attention: cbam, model.multi_scale: false}
    presets: {paper: {model.image_size: 416}, small: {model.image_size: 256}}
    base: yolov4
    paper: {map50: 0.893}
  - name: "416, multi-scale"
    settings: {model.attention: none, model.multi_scale: true}
    presets: {paper: {model.image_size: 416}, small: {model.image_size: 256}}
    base: yolov4
    paper: {map50: 0.876}
  - name: "416, SE, multi-scale"
    settings: {model.attention: se, model.multi_scale: true}
    presets: {paper: {model.image_size: 416}, small: {model.image_size: 256}}
    base: yolov4
    paper: {map50: 0.849}
  - name: "416, CBAM, multi-scale"
    settings: {model.attention: cbam, model.multi_scale: true}
    presets: {paper: {model.image_size: 416}, small: {model.image_size: 256}}
    base: yolov4
    paper: {map50: 0.859}
  - name: "512, SE"
    settings: {model.attention: se, model.multi_scale: false}
    presets: {paper: {model.image_size: 512}, small: {model.image_size: 320}}
    base: yolov4
    paper: {map50: 0.804}
  - name: "512, CBAM"
    settings: {model.attention: cbam, model.multi_scale: false}
    presets: {paper: {model.image_size: 512}, small: {model.image_size: 320}}
    base: yolov4
    paper: {map50: 0.825}
  - name: "512, multi-scale"
    seeds: [0, 1, 2]
    settings: {model.attention: none, model.multi_scale: true}
    presets: {paper: {model.image_size: 512}, small: {model.image_size: 320}}
    base: yolov4
    paper: {map50: 0.917}
  - name: "512, SE, multi-scale"
    settings: {model.attention: se, model.multi_scale: true}
    presets: {paper: {model.image_size: 512}, small: {model.image_size: 320}}
    base: yolov4
    paper: {map50: 0.841}
  - name: "512, CBAM, multi-scale"
    settings: {model.attention: cbam, model.multi_scale: true}
    presets: {paper: {model.image_size: 512}, small: {model.image_size: 320}}
    base: yolov4
    paper: {map50: 0.862}
notes: >
  At the small preset, 256 and 320 pixels stand for 416 and 512. All rows start from one network without attention, which
  was trained at many sizes around 288.

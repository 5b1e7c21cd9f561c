title: "Wheat Table 1 and Figure 4: attention, multi-scale training and image size"
task: wheat_detection
group: wheat
settings:
  model.network: yolov4
presets:
  small: {data.samples_per_epoch: 1200, trainer.max_epochs: 2}
columns:
  map50: mAP@0.5
  f1: F1
plot: [map50]
curves: [train/loss, val/map50]
rows:
  - name: "416"
    settings: {model.attention: none, model.multi_scale: false}
    presets: {paper: {model.image_size: 416}, small: {model.image_size: 160}}
    paper: {map50: 0.877}
  - name: "512"
    settings: {model.attention: none, model.multi_scale: false}
    presets: {paper: {model.image_size: 512}, small: {model.image_size: 192}}
    paper: {map50: 0.788}
  - name: "416, SE"
    settings: {model.attention: se, model.multi_scale: false}
    presets: {paper: {model.image_size: 416}, small: {model.image_size: 160}}
    paper: {map50: 0.887}
  - name: "416, CBAM"
    settings: {model.attention: cbam, model.multi_scale: false}
    presets: {paper: {model.image_size: 416}, small: {model.image_size: 160}}
    paper: {map50: 0.893}
  - name: "416, multi-scale"
    settings: {model.attention: none, model.multi_scale: true}
    presets: {paper: {model.image_size: 416}, small: {model.image_size: 160}}
    paper: {map50: 0.876}
  - name: "416, SE, multi-scale"
    settings: {model.attention: se, model.multi_scale: true}
    presets: {paper: {model.image_size: 416}, small: {model.image_size: 160}}
    paper: {map50: 0.849}
  - name: "416, CBAM, multi-scale"
    settings: {model.attention: cbam, model.multi_scale: true}
    presets: {paper: {model.image_size: 416}, small: {model.image_size: 160}}
    paper: {map50: 0.859}
  - name: "512, SE"
    settings: {model.attention: se, model.multi_scale: false}
    presets: {paper: {model.image_size: 512}, small: {model.image_size: 192}}
    paper: {map50: 0.804}
  - name: "512, CBAM"
    settings: {model.attention: cbam, model.multi_scale: false}
    presets: {paper: {model.image_size: 512}, small: {model.image_size: 192}}
    paper: {map50: 0.825}
  - name: "512, multi-scale"
    settings: {model.attention: none, model.multi_scale: true}
    presets: {paper: {model.image_size: 512}, small: {model.image_size: 192}}
    paper: {map50: 0.917}
  - name: "512, SE, multi-scale"
    settings: {model.attention: se, model.multi_scale: true}
    presets: {paper: {model.image_size: 512}, small: {model.image_size: 192}}
    paper: {map50: 0.841}
  - name: "512, CBAM, multi-scale"
    settings: {model.attention: cbam, model.multi_scale: true}
    presets: {paper: {model.image_size: 512}, small: {model.image_size: 192}}
    paper: {map50: 0.862}
notes: At the small preset, 160 and 192 pixels stand for 416 and 512.

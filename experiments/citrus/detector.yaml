title: "Citrus §2.3.1: the crown detector"
task: citrus_detection
group: citrus
presets:
  small: {minutes: 2}
columns:
  precision: Precision
  recall: Recall
  map50: mAP@0.5
  map: mAP@0.5:0.95
  samples: Samples seen
plot: [precision, recall, map50]
curves: [val/map50]
rows:
  - name: YOLOv5, SGD as published
    settings: {model.optimizer: sgd, model.lr: 0.01}
    paper: {precision: 0.98, recall: 0.98, map50: 0.99}
  - name: YOLOv5, Muon
    settings: {model.optimizer: muon, model.lr: 0.004}
notes: Precision and recall are at IoU 0.5, above the score that gave the best F1 in validation.

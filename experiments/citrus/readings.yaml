title: "Citrus: LAI error against the number of field readings"
task: citrus_lai
group: citrus
presets:
  small: {data.samples_per_epoch: 160}
columns:
  mae: Test MAE
  r2: Test R²
  covered: Inside the 90% interval
against: data.readings
rows:
  - name: calibrated, 10
    settings: {model.network: calibrated, data.readings: 10}
  - name: calibrated, 20
    settings: {model.network: calibrated, data.readings: 20}
  - name: calibrated, 40
    settings: {model.network: calibrated, data.readings: 40}
  - name: ridge, 10
    settings: {model.network: ridge, data.readings: 10}
  - name: ridge, 20
    settings: {model.network: ridge, data.readings: 20}
  - name: ridge, 40
    settings: {model.network: ridge, data.readings: 40}
  - name: canopy_fusion, 10
    settings: {model.network: canopy_fusion, data.readings: 10, init-from: bundled}
  - name: canopy_fusion, 20
    settings: {model.network: canopy_fusion, data.readings: 20, init-from: bundled}
  - name: canopy_fusion, 40
    settings: {model.network: canopy_fusion, data.readings: 40, init-from: bundled}
  - name: vpnet, 10
    settings: {model.network: vpnet, data.readings: 10}
  - name: vpnet, 20
    settings: {model.network: vpnet, data.readings: 20}
  - name: vpnet, 40
    settings: {model.network: vpnet, data.readings: 40}
  - name: pcnet, 10
    settings: {model.network: pcnet, data.readings: 10, model.lr: 0.001}
  - name: pcnet, 20
    settings: {model.network: pcnet, data.readings: 20, model.lr: 0.001}
  - name: pcnet, 40
    settings: {model.network: pcnet, data.readings: 40, model.lr: 0.001}
  - name: vovnet, 10
    settings: {model.network: vovnet, data.readings: 10, model.lr: 0.001}
  - name: vovnet, 20
    settings: {model.network: vovnet, data.readings: 20, model.lr: 0.001}
  - name: vovnet, 40
    settings: {model.network: vovnet, data.readings: 40, model.lr: 0.001}
notes: >
  `calibrated` is what `plant3d orchard` uses. A network keeps two ninths of the readings for validation; `calibrated`
  and `ridge` need none, and fit them all. Each row is one draw of the readings.

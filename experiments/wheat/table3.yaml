title: "Wheat Table 3 and Figure 7: how far structure points move when the cloud is thinned"
task: wheat_reconstruction
group: wheat
settings:
  model.network: attngan_points
presets:
  small: {model.stage: "points,structure", data.samples_per_epoch: 24000}
columns:
  squared_instability_256: 256 points, squared (%)
  squared_instability_512: 512 points, squared (%)
  squared_instability_1024: 1,024 points, squared (%)
  instability_256: 256 points (%)
  instability_512: 512 points (%)
  instability_1024: 1,024 points (%)
plot: [squared_instability_256, squared_instability_512, squared_instability_1024]
rows:
  - name: Early
    seeds: [0, 1, 2]
    scans: stage/early
    paper: {squared_instability_256: 0.487, squared_instability_512: 0.136, squared_instability_1024: 0.036}
  - name: Booting
    seeds: [0, 1, 2]
    scans: stage/booting
    paper: {squared_instability_256: 0.544, squared_instability_512: 0.097, squared_instability_1024: 0.022}
  - name: Mature
    seeds: [0, 1, 2]
    scans: stage/mature
    paper: {squared_instability_256: 0.479, squared_instability_512: 0.067, squared_instability_1024: 0.014}
notes: >
  The mean distance between structure points of one index, for 2,048 points and for fewer, over the cloud's diagonal.
  The paper names neither its reference nor its normaliser. Its figures fall four- to sevenfold when the points double, as
  squared distances do, so they stand beside those.

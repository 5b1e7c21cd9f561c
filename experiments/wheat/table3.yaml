title: "Wheat Table 3 and Figure 7: how far structure points move when the cloud is thinned"
task: wheat_reconstruction
group: wheat
settings:
  model.network: attngan_points
columns:
  instability_256: 256 points (%)
  instability_512: 512 points (%)
  instability_1024: 1,024 points (%)
plot: [instability_256, instability_512, instability_1024]
gallery: [all]
rows:
  - name: Early
    scans: stage/early
    paper: {instability_256: 0.487, instability_512: 0.136, instability_1024: 0.036}
  - name: Booting
    scans: stage/booting
    paper: {instability_256: 0.544, instability_512: 0.097, instability_1024: 0.022}
  - name: Mature
    scans: stage/mature
    paper: {instability_256: 0.479, instability_512: 0.067, instability_1024: 0.014}
notes: >
  The mean distance between structure points of one index, for 2,048 points and for fewer, in per cent of the cloud's
  diagonal. The paper names neither its reference nor its normaliser.

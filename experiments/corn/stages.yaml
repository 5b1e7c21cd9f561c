title: "Corn §4.3 and Figure 12: growth stages"
task: corn_completion
group: corn
gallery: [stage/early, stage/middle, stage/late]
settings: {data.simulated_share: 0}
presets:
  small:
    data.samples_per_epoch: 2000
    trainer.check_val_every_n_epoch: 1000  # once, at the end
columns:
  cd: CD ×10⁴
  f_score: F@1%
  input_cd: Input CD ×10⁴
  input_f_score: Input F@1%
  scans: Scans
bases:
  msgrnet:
    presets:
      small: {model.network: msgrnet, model.grid_only_share: 1, trainer.max_epochs: 11}
rows:
  - name: MSGRNet+OA, to 7 leaves
    settings: {model.network: msgrnet_oa}
    paper: {cd: 2.621, f_score: 0.684}
    scans: stage/early
    base: msgrnet
    presets: &point_layers
      small: {trainer.max_epochs: 2, model.grid_only_share: 0, model.lr: 0.003}
  - name: MSGRNet+OA, 8 to 10 leaves
    settings: {model.network: msgrnet_oa}
    paper: {cd: 2.649, f_score: 0.667}
    scans: stage/middle
    base: msgrnet
    presets: *point_layers
  - name: MSGRNet+OA, 11 or more leaves
    settings: {model.network: msgrnet_oa}
    paper: {cd: 2.743, f_score: 0.427}
    scans: stage/late
    base: msgrnet
    presets: *point_layers
  - name: leaf_completer, to 7 leaves
    settings: {model.network: leaf_completer}
    presets: {small: {trainer.max_epochs: 40}}
    scans: stage/early
  - name: leaf_completer, 8 to 10 leaves
    settings: {model.network: leaf_completer}
    presets: {small: {trainer.max_epochs: 40}}
    scans: stage/middle
  - name: leaf_completer, 11 or more leaves
    settings: {model.network: leaf_completer}
    presets: {small: {trainer.max_epochs: 40}}
    scans: stage/late
notes: >
  Our stages are binned by leaf count. The paper's are its seven-leaf, jointing and trumpet stages. The runs are Table 2's.

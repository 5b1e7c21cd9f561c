title: "Corn Table 2 and Figure 13: the completion networks"
task: corn_completion
group: corn
gallery: [occlusion/holes, occlusion/tips, occlusion/canopy]
settings: {data.simulated_share: 0}  # the same data for every network
presets:
  small:
    data.samples_per_epoch: 2000
    trainer.check_val_every_n_epoch: 1000  # once, at the end
columns:
  cd: CD ×10⁴
  f_score: F@1%
  gap_recall: Gap recall
  added_precision: Added precision
  raw_cd: Raw CD ×10⁴
  raw_f_score: Raw F@1%
  samples: Samples seen
  parameters_m: M parameters, as trained
  gmacs: GMACs, as trained
  published_parameters_m: M parameters, published size
  published_gmacs: GMACs, published size
bases:  # the grid alone, which attention does not touch
  grnet:
    presets:
      small: {model.network: grnet, model.grid_only_share: 1, trainer.max_epochs: 11}
  msgrnet:
    presets:
      small: {model.network: msgrnet, model.grid_only_share: 1, trainer.max_epochs: 11}
rows:
  - name: PCN
    settings: {model.network: pcn}
    presets: {small: {trainer.max_epochs: 31}}
    paper: {cd: 17.14, f_score: 0.439, published_parameters_m: 6.864, published_gmacs: 14.708}
  - name: ShapeInversion
    settings: {model.network: shape_inversion}
    presets: {small: {trainer.max_epochs: 63}}
    paper: {cd: 17.218, f_score: 0.393, published_parameters_m: 5.653, published_gmacs: 10.465}
  - name: GRNet
    settings: {model.network: grnet}
    paper: {cd: 1.439, f_score: 0.825, published_parameters_m: 76.708, published_gmacs: 25.881}
    base: grnet
    presets: &point_layers
      small: {trainer.max_epochs: 2, model.grid_only_share: 0, model.lr: 0.003}
  - name: SeedFormer
    settings: {model.network: seedformer}
    presets: {small: {trainer.max_epochs: 18}}
    paper: {cd: 3.11, f_score: 0.569, published_parameters_m: 3.3118, published_gmacs: 6.917}
  - name: PMP-Net++
    settings: {model.network: pmpnet_pp}
    presets: {small: {trainer.max_epochs: 22}}
    paper: {cd: 2.729, f_score: 0.64, published_parameters_m: 5.888, published_gmacs: 4.503}
  - name: MSGRNet+OA
    seeds: [0, 1, 2]
    settings: {model.network: msgrnet_oa}
    paper: {cd: 1.258, f_score: 0.843, published_parameters_m: 61.174, published_gmacs: 23.671}
    base: msgrnet
    presets: *point_layers
  - name: leaf_completer (ours)
    settings: {model.network: leaf_completer}
    presets: {small: {trainer.max_epochs: 40}}
  - name: The input, uncompleted
    settings: {model.network: msgrnet_oa}
    read: {cd: input_cd, f_score: input_f_score}
    base: msgrnet
    presets: *point_layers
notes: >
  At the small preset each rival sees the samples that it gets through in 45 minutes on one core of an AMD EPYC.
  Finished scores are of the measured points with the added ones; raw scores are of the network's own output, as
  in the paper. leaf_completer outputs only what is missing, so its raw scores are poor by design. GMACs are
  billions of multiply-accumulates in the matrix products and convolutions of one forward pass. ShapeInversion
  makes hundreds of passes a plant, and leaf_completer two. The paper's "GFLOPS" appear to be the same unit, but
  charge transposed convolutions by their output.

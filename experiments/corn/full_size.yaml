title: "Corn Tables 1 and 2 as published, for the first 16 of their 300 or more epochs"
task: corn_completion
group: corn
settings:
  trainer.max_epochs: 16
  trainer.check_val_every_n_epoch: 1000
  trainer.limit_val_batches: 3  # there is only one checkpoint to choose
columns:
  cd: CD ×10⁴
  f_score: F@1%
  gap_recall: Gap recall
  raw_cd: Raw CD ×10⁴
  raw_f_score: Raw F@1%
  steps: Steps
rows:
  - name: GRNet
    settings: {model.network: grnet}
    paper: {cd: 1.439, f_score: 0.825}
  - name: GRNet+OA
    settings: {model.network: grnet_oa}
    paper: {cd: 1.36, f_score: 0.836}
  - name: MSGRNet
    settings: {model.network: msgrnet}
    paper: {cd: 1.327, f_score: 0.838}
  - name: MSGRNet+OA
    settings: {model.network: msgrnet_oa}
    paper: {cd: 1.258, f_score: 0.843}
  - name: PCN
    settings: {model.network: pcn}
    paper: {cd: 17.14, f_score: 0.439}
  - name: ShapeInversion
    settings: {model.network: shape_inversion, model.inversion_steps: 25}
    paper: {cd: 17.218, f_score: 0.393}
  - name: SeedFormer
    settings: {model.network: seedformer}
    paper: {cd: 3.11, f_score: 0.569}
  - name: PMP-Net++
    settings: {model.network: pmpnet_pp}
    paper: {cd: 2.729, f_score: 0.64}
notes: >
  For `--preset paper`: the published sizes, losses and rates, with no training aid. ShapeInversion takes an eighth of its
  inversion steps.

title: "Wheat Table 2 and Figure 6: λ, and whether DAMSM is trained first"
task: wheat_reconstruction
group: wheat
settings:
  model.network: attngan_points
presets:
  small: {data.samples_per_epoch: 4000, model.image_size: 32}
columns:
  inception_score: Inception score
  r_precision: R-precision
  photo_r_precision: R-precision of the photos
gallery: [all]
rows:
  - name: λ 0.1, DAMSM learnt alongside
    settings: {model.damsm_weight: 0.1, model.stage: gan, model.joint_damsm: true}
    paper: {inception_score: 4.08, r_precision: 0.1647}
  - name: λ 0.1, DAMSM first
    settings: {model.damsm_weight: 0.1, model.stage: "damsm,gan"}
    paper: {inception_score: 4.25, r_precision: 0.1687}
  - name: λ 1, DAMSM learnt alongside
    settings: {model.damsm_weight: 1, model.stage: gan, model.joint_damsm: true}
    paper: {inception_score: 4.33, r_precision: 0.3346}
  - name: λ 1, DAMSM first
    settings: {model.damsm_weight: 1, model.stage: "damsm,gan"}
    paper: {inception_score: 4.37, r_precision: 0.3572}
  - name: λ 5, DAMSM learnt alongside
    settings: {model.damsm_weight: 5, model.stage: gan, model.joint_damsm: true}
    paper: {inception_score: 4.36, r_precision: 0.5762}
  - name: λ 5, DAMSM first
    settings: {model.damsm_weight: 5, model.stage: "damsm,gan"}
    paper: {inception_score: 4.39, r_precision: 0.5864}
  - name: λ 10, DAMSM learnt alongside
    settings: {model.damsm_weight: 10, model.stage: gan, model.joint_damsm: true}
    paper: {inception_score: 4.38, r_precision: 0.6268}
  - name: λ 10, DAMSM first
    settings: {model.damsm_weight: 10, model.stage: "damsm,gan"}
    paper: {inception_score: 4.41, r_precision: 0.6478}
  - name: λ 50, DAMSM learnt alongside
    settings: {model.damsm_weight: 50, model.stage: gan, model.joint_damsm: true}
    paper: {inception_score: 4.31, r_precision: 0.5768}
  - name: λ 50, DAMSM first
    settings: {model.damsm_weight: 50, model.stage: "damsm,gan"}
    paper: {inception_score: 4.35, r_precision: 0.5894}
notes: >
  The paper's rows without DAMSM still vary with λ, so we read them as without pretraining. R-precision is judged by each
  row's own DAMSM. At the small preset the inception score is over seven growth stages, and so at most 7.

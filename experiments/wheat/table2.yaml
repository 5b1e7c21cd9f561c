title: "Wheat Table 2 and Figure 6: λ, and whether DAMSM is trained first"
task: wheat_reconstruction
group: wheat
settings:
  model.network: attngan_points
presets:
  small:
    model.own_judge: true
    model.lr: 0.001
    data.batch_size: 48
    data.simulated_plants: 4000
    data.samples_per_epoch: 14400
    trainer.check_val_every_n_epoch: 1000  # once, at the end
columns:
  inception_score: Inception score
  r_precision: R-precision
  own_r_precision: R-precision by the row's own DAMSM
  photo_r_precision: R-precision of the photos
gallery: [all]
bases:
  gan:  # it has no DAMSM loss
    presets:
      small: {model.stage: "damsm,gan", model.damsm_weight: 0, model.lr: 0.003, trainer.max_epochs: 16, seed: 0, data.seed: 0}
rows:
  - name: λ 0.1, DAMSM learnt alongside
    settings: {model.damsm_weight: 0.1, model.stage: gan, model.joint_damsm: true}
    base: gan
    paper: {inception_score: 4.08, r_precision: 0.1647}
  - name: λ 0.1, DAMSM first
    settings: {model.damsm_weight: 0.1}
    presets: {paper: {model.stage: "damsm,gan"}, small: {model.stage: gan}}
    base: gan
    paper: {inception_score: 4.25, r_precision: 0.1687}
  - name: λ 1, DAMSM learnt alongside
    settings: {model.damsm_weight: 1, model.stage: gan, model.joint_damsm: true}
    base: gan
    paper: {inception_score: 4.33, r_precision: 0.3346}
  - name: λ 1, DAMSM first
    settings: {model.damsm_weight: 1}
    presets: {paper: {model.stage: "damsm,gan"}, small: {model.stage: gan}}
    base: gan
    paper: {inception_score: 4.37, r_precision: 0.3572}
  - name: λ 5, DAMSM learnt alongside
    settings: {model.damsm_weight: 5, model.stage: gan, model.joint_damsm: true}
    base: gan
    paper: {inception_score: 4.36, r_precision: 0.5762}
  - name: λ 5, DAMSM first
    settings: {model.damsm_weight: 5}
    presets: {paper: {model.stage: "damsm,gan"}, small: {model.stage: gan}}
    base: gan
    paper: {inception_score: 4.39, r_precision: 0.5864}
  - name: λ 10, DAMSM learnt alongside
    settings: {model.damsm_weight: 10, model.stage: gan, model.joint_damsm: true}
    base: gan
    paper: {inception_score: 4.38, r_precision: 0.6268}
  - name: λ 10, DAMSM first
    seeds: [0, 1, 2]
    settings: {model.damsm_weight: 10}
    presets: {paper: {model.stage: "damsm,gan"}, small: {model.stage: gan}}
    base: gan
    paper: {inception_score: 4.41, r_precision: 0.6478}
  - name: λ 50, DAMSM learnt alongside
    settings: {model.damsm_weight: 50, model.stage: gan, model.joint_damsm: true}
    base: gan
    paper: {inception_score: 4.31, r_precision: 0.5768}
  - name: λ 50, DAMSM first
    settings: {model.damsm_weight: 50}
    presets: {paper: {model.stage: "damsm,gan"}, small: {model.stage: gan}}
    base: gan
    paper: {inception_score: 4.35, r_precision: 0.5894}
notes: >
  The paper's rows without DAMSM still vary with λ, so we read them as without pretraining. At the small preset all rows
  start from one GAN, with its text encoder, and are judged by one fixed DAMSM that no generator learns from. The inception
  score is then over seven growth stages, and so at most 7.

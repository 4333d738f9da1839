card:
  title: Lung cancer survival, CT box
  site: lung
  question: overall survival
  summary: >-
    Overall survival in non-small-cell lung cancer from the volume of a 3D box around the primary
    tumour. Mean HU, the spread of HU and co-occurrence entropy were candidates, and cross-validation
    within the training patients did not support them. Draw the box about 2 mm clear of the tumour,
    along the image's axes.
  population: >-
    196 patients of one Dutch centre with non-small-cell lung cancer, treated with radiotherapy or
    chemoradiotherapy. The boxes are simulated: each side of the GTV's bounding box was moved out
    by a random 2 mm on average (SD 2 mm).
  event: death
  time_origin: the start of treatment
  data: >-
    NSCLC-Radiomics (Lung1), Aerts et al. 2014, The Cancer Imaging Archive, as 1 mm crops prepared
    for the Owkin data challenge.
  licence: The data are CC BY-NC 3.0, so use this model for non-commercial work only.
  limits:
    - It has had no external validation, no box drawn by a person, and predates immunotherapy.
    - The training crops span at most 92 mm, so the largest boxes were cut off.
    - It ignores stage, age and treatment, and will overestimate the risk of a patient who has surgery.
recipe:
  learner: cox
  # Volume is almost unpenalised. The lasso admits another feature only if inner folds support it.
  clinical_features: [CT.GTVp.original_shape_VoxelVolume]
  l1_ratio: 1
  repeats: 10
  permutations: 199
  features:
    - CT.GTVp.original_shape_VoxelVolume
    - CT.GTVp.original_firstorder_Mean
    - CT.GTVp.original_firstorder_MeanAbsoluteDeviation
    - CT.GTVp.original_glcm_JointEntropy
protocol: ct

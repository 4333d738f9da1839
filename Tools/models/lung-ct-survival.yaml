card:
  title: Lung cancer survival, CT contour
  site: lung
  question: overall survival
  summary: >-
    Overall survival in non-small-cell lung cancer from the volume of the primary tumour's contour.
    Sphericity, mean HU and co-occurrence entropy were candidates, and cross-validation within the
    training patients found that they add nothing to volume.
  population: >-
    196 patients of one Dutch centre with non-small-cell lung cancer, treated with radiotherapy or
    chemoradiotherapy. Contours are the radiotherapy GTV.
  event: death
  time_origin: the start of treatment
  data: >-
    NSCLC-Radiomics (Lung1), Aerts et al. 2014, The Cancer Imaging Archive, as 1 mm crops prepared
    for the Owkin data challenge.
  licence: The data are CC BY-NC 3.0, so use this model for non-commercial work only.
  limits:
    - It has had no external validation, and predates immunotherapy.
    - The training crops span at most 92 mm, so the largest tumours were cut off.
    - It ignores stage, age and treatment, and will overestimate the risk of a patient who has surgery.
recipe:
  learner: cox
  # Volume is almost unpenalised. The lasso admits another feature only if inner folds support it.
  clinical_features: [CT.GTVp.original_shape_VoxelVolume]
  l1_ratio: 1
  clamp: false
  repeats: 10
  permutations: 199
  # The crops' axis order is unknown, and none of these depends on it.
  features:
    - CT.GTVp.original_shape_VoxelVolume
    - CT.GTVp.original_shape_Sphericity
    - CT.GTVp.original_firstorder_Mean
    - CT.GTVp.original_glcm_JointEntropy
protocol: ct

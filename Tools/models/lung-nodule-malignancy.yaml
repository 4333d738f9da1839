card:
  title: Lung nodule malignancy rating, CT contour
  site: lung nodule
  question: malignancy
  summary: >-
    The probability that radiologists would rate a lung nodule as malignant, from the volume and
    the HU distribution of its contour. Ratings are opinions, not pathology, and two figures have
    equal weight. Against ratings the AUC is {ratings.concordance}, and volume alone has
    {ratings.comparisons[0].concordance.value:.3f}. Against the diagnoses of {diagnoses.patients}
    patients it is {diagnoses.concordance}, and volume alone has
    {diagnoses.comparisons[0].concordance.value:.3f}.
  population: >-
    {nodule_count} nodules of {patient_count} patients, from diagnostic and screening CT at seven
    US centres (LIDC-IDRI). A nodule counts as malignant if the median of its radiologists' ratings
    is above 3 of 5. Nodules with a median of 3, which are a third of all, are left out. A contour
    is what at least half of the radiologists outlined. Folds are by patient.
  event: rated malignant
  data: >-
    LIDC-IDRI, Armato et al. 2011, The Cancer Imaging Archive; outlines and ratings by its
    radiologists, crops by the Computer Vision Center, UAB.
  licence: The data are CC BY 3.0.
  limits:
    - >-
      It is not a probability of cancer. About half of the training nodules were rated malignant,
      whereas a few percent of nodules in screening are cancer.
    - >-
      The radiologists rated the images that the model sees, and indeterminate nodules are left
      out, so the AUC against ratings overstates its use in practice.
    - >-
      The diagnoses are of patients, include metastases, and were assigned to each patient's largest
      nodule. Each was scored by a model that had no nodule of that patient.
    - It has had no external validation, and ignores growth, age and smoking.
    - >-
      Its features agree (ICC of at least 0.85) with another reader's contour, the automatic
      contour, and slices of up to 2.5 mm. Thicker slices, contrast agent and the kernel are
      untested.
recipe:
  learner: logistic
  repeats: 10
  cut_off: half
  # Chosen without labels by `python -m Tools.models.nodule_features`.
  features:
    - CT.GTVp.original_shape_VoxelVolume
    - CT.GTVp.original_firstorder_90Percentile
    - CT.GTVp.original_firstorder_Uniformity
    - CT.GTVp.original_firstorder_Range
    - CT.GTVp.original_firstorder_Variance
    - CT.GTVp.original_firstorder_TotalEnergy
    - CT.GTVp.original_firstorder_Skewness
    - CT.GTVp.original_firstorder_RootMeanSquared
# Without resampling or filters, a feature reads no voxel outside the contour, and so not the crop.
# Texture on the scan's own grid depends on the pixel size, so it is no candidate.
protocol:
  name: nodule-ct
  description: CT in HU without resampling, shape and first-order features, IBSI conventions
  image: CT
  unit: HU
  conventions: ibsi
  setting: {removeSpecks: true, binWidth: 25, binStart: -1000}
  featureClass: {shape: , firstorder: }

card:
  title: Simulated head and neck, PET/CT texture
  site: head and neck
  question: overall survival
  summary: >-
    Shows a full PET/CT model at work: volume, and texture of the original images and their wavelet
    bands, from GTVp and GTVn.
  licence: No patient data was used, so the licence is that of RadiomicsOutcome (Apache-2.0).
recipe:
  learner: cox
  permutations: 199
  features:
    - CT.*_shape_VoxelVolume
    - "*.original_firstorder_Mean"
    - "*_glcm_JointEntropy"
    - "*_glcm_Contrast"
protocol:
  name: pet-ct-wavelet
  description: The ct and pet protocols with their eight wavelet bands
  parts:
    - image: CT
      unit: HU
      conventions: ibsi
      setting:
        removeSpecks: true
        resampledPixelSpacing: [1, 1, 1]
        interpolator: sitkLinear
        roundIntensities: true
        binWidth: 25
        binStart: -1000
      imageType: {Original: {}, Wavelet: {binWidth: 10}}
    - image: PET
      unit: SUV
      conventions: ibsi
      setting:
        removeSpecks: true
        resampledPixelSpacing: [3, 3, 3]
        interpolator: sitkLinear
        binWidth: 0.25
        binStart: 0
      imageType: {Original: {}, Wavelet: {}}

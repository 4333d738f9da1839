description: PET in SUV; 107 features on 3 mm voxels with bins of 0.25 SUV, and SUVmax, SUVpeak, MTV and TLG
image: PET
unit: SUV
conventions: ibsi
setting:
  removeSpecks: true
parts:
  - setting:
      resampledPixelSpacing: [3, 3, 3]
      interpolator: sitkLinear
      binWidth: 0.25
      binStart: 0
  # On the scanner's own voxels, since interpolation would lower the maximum.
  - featureClass:
      pet:
      lesions:

description: CT in HU, 1 mm voxels, bins of 25 HU from -1000; 107 features, IBSI conventions
image: CT
unit: HU
conventions: ibsi
setting:
  removeSpecks: true
  resampledPixelSpacing: [1, 1, 1]
  interpolator: sitkLinear
  roundIntensities: true
  binWidth: 25
  binStart: -1000

description: MR, 1 mm voxels, 32 bins over the region's range; 107 features, IBSI conventions
image: MR
conventions: ibsi
setting:
  removeSpecks: true
  resampledPixelSpacing: [1, 1, 1]
  interpolator: sitkLinear
  binCount: 32

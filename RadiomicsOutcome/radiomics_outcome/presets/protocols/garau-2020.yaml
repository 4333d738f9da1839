description: Garau 2020; 129 ITK-style CT features of the largest connected component, on 1 mm voxels with 64 bins
image: CT
unit: HU
conventions: ibsi
setting:
  removeSpecks: true
  resampledPixelSpacing: [1, 1, 1]
  interpolator: sitkLinear
  roundIntensities: true
featureClass:
  itkshape:
  itkslice:
  itkglcm:
  itkglrlm:

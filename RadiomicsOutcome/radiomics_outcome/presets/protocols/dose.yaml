description: Dose in Gy; 19 DVH metrics, and 93 intensity and texture features on 2.5 mm voxels with bins of 0.25 Gy
image: DOSE
unit: Gy
conventions: ibsi
setting:
  removeSpecks: true
parts:
  # On the region's own grid, with the dose interpolated within each voxel.
  - featureClass:
      dvh:
  - setting:
      resampledPixelSpacing: [2.5, 2.5, 2.5]
      interpolator: sitkLinear
      binWidth: 0.25
      binStart: 0
    featureClass:
      firstorder:
      glcm:
      glrlm:
      glszm:
      gldm:
      ngtdm:

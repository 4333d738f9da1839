description: All 169 standardised IBSI features, with textures in 3D, 2.5D and 2D; 32 bins, no resampling
conventions: ibsi
setting:
  removeSpecks: true
  binCount: 32
  ivhBinCount: 1000
parts:
  - featureClass:
      {shape: ibsi, spatial: ibsi, firstorder: ibsi, histogram: ibsi, ivh: ibsi,
       glcm: ibsi, glrlm: ibsi, glszm: ibsi, gldzm: ibsi, gldm: ibsi, ngtdm: ibsi}
  - tag: merged
    setting: {weightingNorm: no_weighting}
    featureClass: &by_direction {glcm: ibsi, glrlm: ibsi}
  - tag: 2_5D
    setting: {force2D: true}
    featureClass: &textures {glcm: ibsi, glrlm: ibsi, glszm: ibsi, gldzm: ibsi, gldm: ibsi, ngtdm: ibsi}
  - tag: 2_5D_merged
    setting: {force2D: true, weightingNorm: no_weighting}
    featureClass: *by_direction
  - tag: 2D
    setting: {force2D: true, bySlice: true}
    featureClass: *textures
  - tag: 2D_merged
    setting: {force2D: true, bySlice: true, weightingNorm: no_weighting}
    featureClass: *by_direction

description: Huynh 2023; 374 PET/CT features of GTVp on 1 mm voxels, and its SUVpeak, MTV and TLG
regions: [GTVp]
setting:
  removeSpecks: true
  resampledPixelSpacing: [1, 1, 1]
  interpolator: sitkLinear
  # Room for the 1 mL sphere of SUVpeak.
  padDistance: 7
parts:
  - image: CT
    unit: HU
    featureClass:
      shape:
      lbp:
      firstorder: &unbinned
        [10Percentile, 90Percentile, Energy, InterquartileRange, Kurtosis, Maximum, Mean,
         MeanAbsoluteDeviation, Median, Minimum, Range, RobustMeanAbsoluteDeviation, RootMeanSquared,
         Skewness, TotalEnergy, Variance]
  - image: CT
    tag: c16
    setting: {binCount: 16}
    featureClass: &binned
      {firstorder: [Entropy, Uniformity], glcm: [], glrlm: [], glszm: [], gldm: [], ngtdm: []}
  - {image: CT, tag: b20, setting: {binWidth: 20}, featureClass: *binned}
  - image: PET
    unit: SUV
    setting: {mtvThreshold: 0.5, mtvReference: peak}
    featureClass:
      pet: [SUVpeak, MTV, TLG]
      lbp:
      firstorder: *unbinned
  - {image: PET, unit: SUV, tag: c04, setting: {binCount: 4}, featureClass: *binned}
  - {image: PET, unit: SUV, tag: b2, setting: {binWidth: 2}, featureClass: *binned}

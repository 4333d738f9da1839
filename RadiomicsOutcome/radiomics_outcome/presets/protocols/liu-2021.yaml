description: Liu 2021; 119 2D CT features of a drawn box, or of the tight box at a contour's largest slice
image: CT
unit: HU
conventions: ibsi
outline: sliceBox
setting:
  removeSpecks: true
  resampledPixelSpacing: [1, 1, 0]
  interpolator: sitkLinear
  maskInterpolator: sitkNearestNeighbor
  force2D: true
  binWidth: 32
  binStart: -1000
featureClass:
  shape2D:
  firstorder: ibsi
  histogram:
    [10Percentile, 90Percentile, CoefficientOfVariation, Entropy, InterquartileRange, Kurtosis,
     Maximum, Mean, MeanAbsoluteDeviation, Median, MedianAbsoluteDeviation, Minimum,
     QuartileCoefficientOfDispersion, Range, RobustMeanAbsoluteDeviation, Skewness, Uniformity,
     Variance]
  gldm:
  glcm:
    [Autocorrelation, ClusterProminence, ClusterShade, ClusterTendency, Contrast, Correlation,
     DifferenceAverage, DifferenceEntropy, DifferenceVariance, Id, Idm, Idmn, Idn, Imc1, Imc2,
     InverseVariance, JointAverage, JointEnergy, JointEntropy, MCC, MaximumProbability, SumEntropy,
     SumSquares]
  glszm:
  glrlm:
  ngtdm:

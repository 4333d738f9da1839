description: Aerts 2014; 440 CT features, with eight Coiflet-1 bands and bins of 25 HU
image: CT
unit: HU
collapsedTexture: undefined
setting:
  removeSpecks: true
  binWidth: 25
  sampleVariance: true
  symmetricalGLCM: false
imageType:
  Original: {}
  Wavelet: {wavelet: coif1}
featureClass:
  shape:
    [Compactness1, Compactness2, Maximum3DDiameter, SphericalDisproportion, Sphericity, SurfaceArea,
     SurfaceVolumeRatio, VoxelVolume]
  firstorder:
    [Energy, Entropy, Kurtosis, Maximum, Mean, MeanAbsoluteDeviation, Median, Minimum, Range,
     RootMeanSquared, Skewness, StandardDeviation, Uniformity, Variance, TotalEnergy]
  glcm:
    [Autocorrelation, ClusterProminence, ClusterShade, ClusterTendency, Contrast, Correlation,
     DifferenceEntropy, Dissimilarity, JointEnergy, JointEntropy, Homogeneity1, Homogeneity2, Imc1,
     Imc2, Idmn, Idn, InverseVariance, MaximumProbability, SumAverage, SumEntropy, SumVariance,
     SumSquares]
  glrlm:
    [ShortRunEmphasis, LongRunEmphasis, GrayLevelNonUniformity, RunLengthNonUniformity,
     RunPercentage, LowGrayLevelRunEmphasis, HighGrayLevelRunEmphasis, ShortRunLowGrayLevelEmphasis,
     ShortRunHighGrayLevelEmphasis, LongRunLowGrayLevelEmphasis, LongRunHighGrayLevelEmphasis]

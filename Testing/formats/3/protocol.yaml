name: stored
conventions: ibsi
regions: [GTVp, GTVn]
parts:
  - image: CT
    unit: HU
    setting: {binWidth: 10}
    featureClass: {shape: [VoxelVolume, Compactness1AsPrinted], glcm: [JointEntropy]}
  - image: PET
    unit: SUV
    setting: {normalize: true, normalizeRegion: GTVp, binCount: 8}
    featureClass: {firstorder: [Skewness]}

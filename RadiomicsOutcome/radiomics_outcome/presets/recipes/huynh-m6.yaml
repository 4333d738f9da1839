description: Huynh 2023, M6; a 3D EfficientNet on PET, CT and GTVp
learner: efficientnet
crop:
  images: {CT: [-30, 170], PET: [0, 25]}
  masks: [GTVp]
  size: [173, 191, 265]
  spacing: 1
base: b1
width: 0.5
tuning: weighted
ensemble: true
cut_off: half
folds: 5
repeats: 1
inner_folds: 4

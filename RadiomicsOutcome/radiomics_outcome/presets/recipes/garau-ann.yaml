description: Garau 2020; three features by clustering and ReliefF, then a network of two units
learner: mlp
use: radiomics
logarithms: false
selection:
  - {method: clusters, threshold: 0.85, by: relieff}
  - {method: relieff, keep: 3}
hidden: 2
decay: [0.1, 0.05995, 0.03594, 0.02154, 0.01292, 0.007743, 0.004642, 0.002783, 0.001668, 0.001]
refine: 10
cut_off: youden
folds: 10
repeats: 10
feature_tests: true
network_sizes: 20

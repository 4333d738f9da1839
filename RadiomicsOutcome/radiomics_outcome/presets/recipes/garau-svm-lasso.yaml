description: Garau 2020; clustering and LASSO, then a support vector machine
learner: svm
use: radiomics
logarithms: false
selection:
  - {method: clusters, threshold: 0.85}
  - {method: lasso, folds: 10}
cut_off: youden
folds: 10
repeats: 10
feature_tests: true

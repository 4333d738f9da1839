description: Liu 2021; Mann-Whitney, correlation pruning and Boruta, then logistic regression
learner: logistic
penalty: 0
use: radiomics
logarithms: false
selection:
  - {method: mann-whitney, alpha: 0.05}
  - {method: correlation, threshold: 0.8}
  - {method: boruta, rounds: 100, alpha: 0.05}
cut_off: youden

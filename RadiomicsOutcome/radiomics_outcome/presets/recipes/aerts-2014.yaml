description: Aerts 2014; Cox regression on the best stable feature of each of four groups
learner: cox
penalty: 0
use: radiomics
logarithms: false
selection:
  - {method: stability, keep: 100}
  - {method: best-of-group}
feature_tests: true

description: Huynh 2023, M1; RENT, then an ensemble of logistic regressions
learner: logistic
clinical_features: ["*_pet_*"]
logarithms: false
selection:
  - {method: rent, runs: 100, models: 100, frequency: 0.01}
select_clinical: true
# The inverses of the paper's C, from 0.01 to 545.56.
penalty: [100, 33.33, 11.11, 4.348, 1.613, 0.6173, 0.2336, 0.08857, 0.0336, 0.01274, 0.004833, 0.001833]
l1_ratio: [0, 1]
tuning: weighted
ensemble: true
cut_off: half
folds: 5
repeats: 1
inner_folds: 4

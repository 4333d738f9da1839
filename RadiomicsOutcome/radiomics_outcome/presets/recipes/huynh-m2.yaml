description: Huynh 2023, M2; RENT, then an ensemble of random forests
learner: forest
clinical_features: ["*_pet_*"]
logarithms: false
selection:
  - {method: rent, runs: 100, models: 100, frequency: 0.01}
select_clinical: true
trees: [10, 20, 30, 40, 50, 60, 70, 80, 90, 100]
max_features: [1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14]
tuning: weighted
ensemble: true
cut_off: half
folds: 5
repeats: 1
inner_folds: 4

description: Huynh 2023, M4; RENT, then an ensemble of networks with interactions
learner: interaction
clinical_features: ["*_pet_*"]
logarithms: false
selection:
  - {method: rent, runs: 100, models: 100, frequency: 0.01}
select_clinical: true
optimiser: adam
loss: cross-entropy
tuning: weighted
ensemble: true
cut_off: half
folds: 5
repeats: 1
inner_folds: 4

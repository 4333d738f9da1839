description: The network of huynh-m4, with the usual Adam epsilon and no selection, for a binary outcome
learner: interaction
epsilon: 1.0e-7
ensemble: true
repeats: 1
inner_folds: 4

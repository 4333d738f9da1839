description: A small neural network, for a binary outcome
learner: mlp

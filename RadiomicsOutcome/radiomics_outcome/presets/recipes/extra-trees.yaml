description: Extremely randomised trees, for a binary outcome
learner: extra-trees

description: A random forest, for a binary outcome
learner: forest

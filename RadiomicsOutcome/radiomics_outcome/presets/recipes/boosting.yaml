description: Gradient boosting of trees, for a binary outcome
learner: boosting

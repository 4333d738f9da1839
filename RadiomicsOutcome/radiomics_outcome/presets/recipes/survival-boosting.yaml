description: Gradient boosting of trees, for a survival outcome
learner: survival-boosting

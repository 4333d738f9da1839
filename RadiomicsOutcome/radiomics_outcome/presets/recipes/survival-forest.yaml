description: A random survival forest, for a survival outcome
learner: survival-forest

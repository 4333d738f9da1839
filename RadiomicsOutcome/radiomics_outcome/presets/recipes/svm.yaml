description: A support vector machine, for a binary outcome
learner: svm

description: Logistic regression with a ridge penalty, for a binary outcome
learner: logistic

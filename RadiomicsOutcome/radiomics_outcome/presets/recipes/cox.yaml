description: Cox regression with a ridge penalty, for a survival outcome
learner: cox

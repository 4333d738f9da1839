description: Cox regression with an elastic-net penalty, for a survival outcome
learner: cox
l1_ratio: 0.5

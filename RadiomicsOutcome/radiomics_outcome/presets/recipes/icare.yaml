description: Rebaud's bagged ICARE, for a binary outcome
learner: icare

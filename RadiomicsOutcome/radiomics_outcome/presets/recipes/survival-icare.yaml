description: Rebaud's bagged ICARE, for a survival outcome
learner: survival-icare

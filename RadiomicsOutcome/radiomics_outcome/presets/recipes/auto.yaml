description: Volume and clinical inputs, plus radiomics as far as inner folds support it; for any outcome
learner: auto
ranks: true

learner: logistic
intercept: -4.739
nested_models: {mayo: 3.691}
weights:
  FDG_uptake:
    label: FDG uptake, visual grade
    levels: {absent: 0, faint: 2.322, moderate: 4.617, intense: 4.771}
card:
  title: Herder (Mayo + FDG PET)
  site: lung nodule
  question: malignancy
  summary: >-
    The probability that a solitary pulmonary nodule is malignant, from its Mayo probability and a
    visual grade of FDG uptake: faint is at most the mediastinal blood pool, moderate is above it,
    and intense is markedly above it. The diameter is the contour's long axis in the axial plane.
    Contributions are relative to a patient of 62 with a 10 mm nodule, no risk factor and no uptake.
  population: 106 patients with a solitary nodule who had FDG PET; 57% of the nodules were malignant.
  event: malignancy
  data: >-
    Herder et al., Chest 2005;128:2490. The paper was not consulted: the formula was taken from
    public implementations, and reproduces their test values.
  licence: A published formula, credited to its authors.
  limits:
    - It comes from a small cohort with a high prevalence, and does not apply to screening.
    - The uptake is your own grade. No PET image is read.
    - PET underestimates the uptake of small nodules, and inflammation takes up FDG too.
    - The Mayo model's valid ranges and limits apply.
    - >-
      It has no measured performance, baseline or calibration plot here, because no data with both
      an uptake grade and a diagnosis were available. At a fixed grade it ranks nodules as Mayo does.

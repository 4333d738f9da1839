learner: logistic
intercept: -6.8272
weights:
  CT.GTVp.original_shape_LongAxisDiameter:
    {label: Diameter, unit: mm, weight: 0.1274, reference: 10, range: [4, 30], limits: [1, 60]}
  age: {label: Age, unit: years, weight: 0.0391, reference: 62, range: [30, 90], limits: [18, 110]}
  ever_smoked:
    label: Current or former smoker
    levels: {"no": 0, "yes": 0.7917}
    aliases: &yes_no {0: "no", 1: "yes", "false": "no", "true": "yes"}
  previous_cancer:
    label: Extrathoracic cancer over 5 years ago
    levels: {"no": 0, "yes": 1.3388}
    aliases: *yes_no
  upper_lobe: {label: In an upper lobe, levels: {"no": 0, "yes": 0.7838}, aliases: *yes_no}
  spiculation: {label: Spiculation, levels: {"no": 0, "yes": 1.0407}, aliases: *yes_no}
protocol:
  name: nodule-diameter
  description: The long axis of the contour in the axial plane, without resampling
  image: CT
  conventions: ibsi
  featureClass: {shape: [LongAxisDiameter]}
card:
  title: Mayo Clinic
  site: lung nodule
  question: malignancy
  summary: >-
    The probability that a solitary pulmonary nodule is malignant. The diameter is the contour's
    long axis in the axial plane. Contributions are relative to a patient of 62 with a 10 mm nodule
    and no risk factor.
  population: Patients of the Mayo Clinic with a solitary nodule of 4 to 30 mm.
  event: malignancy
  data: >-
    Swensen et al., Arch Intern Med 1997;157:849. The paper was not consulted: the formula was taken
    from public implementations, and reproduces the 144 cells of a transcription of its Table 3
    within 0.0055.
  licence: A published formula, credited to its authors. The LIDC-IDRI test data are CC BY 3.0.
  limits:
    - It predates CT screening, and gives small nodules a much higher probability than Brock does.
    - It has no term for a lung cancer, a cancer in the last 5 years, or a subsolid nodule.
    - The valid ages, 30 to 90, are this project's choice.

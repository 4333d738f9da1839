learner: logistic
intercept: -6.78917
weights:
  CT.GTVp.original_shape_LongAxisDiameter:
    label: Diameter
    unit: mm
    weight: -5.385484
    divisor: 10
    power: -0.5
    centre: 1.58113883
    range: [1, 30]
    limits: [0.5, 90]
  age: {label: Age, unit: years, weight: 0.0286687, centre: 62, range: [50, 75], limits: [18, 110]}
  sex: {label: Sex, levels: {female: 0.6010727, male: 0}, aliases: {f: female, m: male}}
  family_history:
    label: Family history of lung cancer
    levels: {"no": 0, "yes": 0.296109}
    aliases: &yes_no {0: "no", 1: "yes", "false": "no", "true": "yes"}
  emphysema: {label: Emphysema on CT, levels: {"no": 0, "yes": 0.2953112}, aliases: *yes_no}
  nodule_type:
    label: Nodule type
    levels: {solid: 0, part-solid: 0.3769578, non-solid: -0.1276173}
    aliases: {part solid: part-solid, nonsolid: non-solid, ground-glass: non-solid, ground glass: non-solid}
  upper_lobe: {label: In an upper lobe, levels: {"no": 0, "yes": 0.6581383}, aliases: *yes_no}
  nodule_count:
    label: Total number of nodules
    weight: -0.0824156
    centre: 4
    range: [1, 30]
    limits: [1, 100]
  spiculation: {label: Spiculation, levels: {"no": 0, "yes": 0.7729335}, aliases: *yes_no}
protocol:
  name: nodule-diameter
  description: The long axis of the contour in the axial plane, without resampling
  image: CT
  conventions: ibsi
  featureClass: {shape: [LongAxisDiameter]}
card:
  title: Brock (PanCan)
  site: lung nodule
  question: malignancy
  summary: >-
    The full Brock model with spiculation: the probability that a nodule found at screening is
    cancer. The diameter is the contour's long axis in the axial plane. Contributions are relative
    to a man of 62 with four nodules, of which this one is solid, 4 mm and without risk factors.
  population: >-
    Current and former smokers in the Pan-Canadian low-dose CT screening study, where few nodules
    are malignant.
  event: malignancy
  data: >-
    McWilliams et al., NEJM 2013;369:910. The paper was not consulted: the formula was taken from
    four public implementations, which agree.
  licence: A published formula, credited to its authors. The LIDC-IDRI test data are CC BY 3.0.
  limits:
    - It was developed for screening, and is likely to underestimate the risk of a referred patient.
    - >-
      The valid ranges (1 to 30 mm, ages 50 to 75, up to 30 nodules) are this project's choice for
      screening nodules.
    - Contour the whole nodule, with any ground-glass part and without spicules.

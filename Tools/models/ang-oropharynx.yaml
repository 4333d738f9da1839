learner: cox
horizon: 3
time_unit: years
inputs:
  HPV:
    label: HPV (p16) status
    levels: [positive, negative]
    aliases: {1: positive, 0: negative}
  pack_years: {label: Smoking, unit: pack-years, range: [0, 200], limits: [0, 400]}
  T:
    label: T category (TNM 7)
    levels: [T1, T2, T3, T4]
    aliases: {T4a: T4, T4b: T4, 1: T1, 2: T2, 3: T3, 4: T4, 4a: T4, 4b: T4}
  N:
    label: N category (TNM 7)
    levels: [N0, N1, N2a, N2b, N2c, N3]
    aliases: {0: N0, 1: N1, 2a: N2a, 2b: N2b, 2c: N2c, 3: N3}
groups:
  low:
    survival: 0.930
    when:
      - {HPV: positive, pack_years: {at_most: 10}}
      - {HPV: positive, pack_years: {above: 10}, N: [N0, N1, N2a]}
  intermediate:
    survival: 0.708
    when:
      - {HPV: positive, pack_years: {above: 10}, N: [N2b, N2c, N3]}
      - {HPV: negative, pack_years: {at_most: 10}, T: [T1, T2, T3]}
  high:
    survival: 0.462
    when:
      - {HPV: negative, pack_years: {above: 10}}
      - {HPV: negative, T: T4}
card:
  title: Ang's risk groups for oropharynx cancer
  site: head and neck
  question: overall survival
  summary: >-
    Three groups by HPV status, smoking, T and N, each with its published 3-year overall survival.
    It needs no image. Low: HPV-positive with at most 10 pack-years, or with more and N0 to N2a.
    High: HPV-negative with over 10 pack-years, or with T4. Intermediate: all others. Contributions
    are relative to an HPV-positive non-smoker with T1 N0.
  population: >-
    Trial patients with oropharyngeal cancer, treated with chemoradiotherapy. It was tested on the
    oropharynx patients of one Canadian centre (RADCURE), whose curves are shown.
  event: death
  data: >-
    Ang et al., NEJM 2010;363:24. The paper was not consulted: the rules were taken from two public
    implementations, which agree. Test data: RADCURE, Welch et al. 2024, The Cancer Imaging Archive.
  licence: Published rules, credited to their authors. The copy of the test data states no licence.
  limits:
    - It is for oropharyngeal cancer only, staged by TNM 7. N categories of TNM 8 differ.
    - The paper has no HPV-negative light smokers with T1. They are in the intermediate group here.
    - Every patient of a group gets the same probability, whatever their age or tumour volume.

card:
  title: Head and neck survival, clinical + volumes
  site: head and neck
  question: overall survival
  summary: >-
    Overall survival after radiotherapy for head and neck cancer, from seven clinical variables and
    the volumes of GTVp and GTVn. The volumes are not shown to add anything: the C-index is
    {validation.concordance.value:.3f} with them and {clinical.concordance.value:.3f} without (95% CI
    of the gain {clinical.gain.low:+.3f} to {clinical.gain.high:+.3f}). Any clinical value may be unknown. Mark GTVn as none for N0.
  population: >-
    The clinical part and the baseline hazard come from {radcure_count:,} of the 3,346 patients of
    one Canadian centre (RADCURE; {radcure_deaths} deaths): M0 tumours of the oropharynx, larynx,
    hypopharynx, nasopharynx or oral cavity with known T1-4, N and ECOG, treated with radiotherapy or
    chemoradiotherapy. Its cross-validated C-index there is {radcure_c_index}. The volumes'
    coefficients, the percentiles, the risk groups and the curves come from {validation.patients}
    oropharynx and larynx patients of one Dutch centre (HN1).
  event: death
  time_origin: the start of radiotherapy
  data: >-
    RADCURE, Welch et al. 2024, and Head-Neck-Radiomics-HN1, Wee and Dekker 2019, both from The
    Cancer Imaging Archive.
  licence: >-
    The copy of RADCURE states no licence, and HN1 is CC BY-NC 3.0, so use this model for
    non-commercial work only.
  limits:
    - >-
      The model as a whole has had no external validation. In HN1 it predicts {hn1_predicted:.0%}
      deaths within 2 years, and {hn1_observed:.0%} were observed.
    - >-
      An unknown value stands for the mix of values in RADCURE, where {radcure_observed:.1%} died
      within 2 years. Out of fold, the mean prediction is {min_masked:.1%} to {max_masked:.1%} with
      any one input masked, and {all_masked:.1%} with all masked.
    - >-
      The hazards are not quite proportional, so early probabilities vary too little. In RADCURE's
      lowest and highest thirds it predicts {thirds[0][0]:.0%} and {thirds[2][0]:.0%} deaths within 2
      years, and {thirds[0][1].value:.0%} and {thirds[2][1].value:.0%} were observed.
    - >-
      HPV counts only in the oropharynx, or if the site is unknown. Three quarters of RADCURE's tested
      oropharynx tumours are HPV-positive, so unknown HPV understates the risk where fewer are.
    - T and N follow the 7th edition of TNM, also for HPV-positive tumours.
    - >-
      It does not apply to distant metastases, an unknown primary tumour or primary surgery, and
      ignores smoking and treatment.
    - >-
      A volume counts only as far as it differs from the usual one for the T or N category, so
      outline all involved nodes. That HN1's additional structures are nodes is inferred.
    - >-
      It cannot recognise RADCURE patients, who include those of OPC-Radiomics, so do not validate it
      on either.
# Each input may be unknown. Tools/models/head_neck_design.py describes the fit.
inputs:
  age: {label: Age, unit: years}
  sex:
    label: Sex
    levels: [female, male, unknown]
    aliases: {f: female, m: male}
  ECOG:
    label: ECOG performance status
    levels: ["0", "1", 2 or more, unknown]
    aliases: {"2": 2 or more, "3": 2 or more, "4": 2 or more}
  tumour_site:
    label: Tumour site
    levels: [oropharynx, larynx, hypopharynx, nasopharynx, oral cavity, unknown]
    aliases: {lip & oral cavity: oral cavity}
  T:
    label: T category (7th edition)
    levels: [t1, t2, t3, t4, unknown]
    aliases: {
      "1": t1, 1a: t1, 1b: t1, t1a: t1, t1b: t1, "2": t2, t2a: t2, t2b: t2, "3": t3,
      "4": t4, 4a: t4, 4b: t4, t4a: t4, t4b: t4, tx: unknown,
    }
  N:
    label: N category (7th edition)
    levels: [n0, n1, n2, n3, unknown]
    aliases: {
      "0": n0, "1": n1, "2": n2, 2a: n2, 2b: n2, 2c: n2, n2a: n2, n2b: n2, n2c: n2,
      "3": n3, 3a: n3, 3b: n3, n3a: n3, n3b: n3, nx: unknown,
    }
  HPV:
    label: HPV (p16) status
    levels: [negative, positive, unknown]
    aliases: {"0": negative, neg: negative, "1": positive, pos: positive}
recipe:
  learner: cox
  repeats: 10
protocol:
  name: head-neck-ct
  description: CT without resampling, under pyradiomics conventions
  image: CT
  unit: HU
  setting: {removeSpecks: true}

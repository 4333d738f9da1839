card:
  title: Oropharynx cancer survival, volume + HPV + age
  site: head and neck
  question: overall survival
  summary: >-
    Overall survival in oropharyngeal cancer from the primary tumour's volume, HPV (p16) status and
    age. It uses no texture.
  population: >-
    351 patients of one Canadian centre with oropharyngeal cancer, treated with radiotherapy or
    chemoradiotherapy. It was tested on the 79 oropharynx patients of a Dutch cohort (HN1), whose
    curves are shown.
  event: death
  time_origin: diagnosis
  data: >-
    OPC-Radiomics, Kwan et al. 2018, and Head-Neck-Radiomics-HN1, Wee and Dekker 2019, both from The
    Cancer Imaging Archive; volumes as tabulated by RadAR.
  licence: >-
    The copy of the training data states no licence, and the test data are non-commercial, so use
    this model for non-commercial work only.
  limits:
    - An HPV status of unknown stands for the training patients who were not tested.
    - The test cohort may count time from the start of treatment, some weeks after diagnosis.
    - Nodes, stage and smoking are not taken into account.
recipe:
  learner: cox
  repeats: 10
protocol:
  name: oropharynx-ct
  description: CT without resampling, under pyradiomics conventions
  image: CT
  unit: HU
  setting: {removeSpecks: true}

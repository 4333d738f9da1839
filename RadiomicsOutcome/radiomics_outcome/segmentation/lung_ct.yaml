# The model card of lung_ct.onnx. docs/lung-segmenter.md has the full results.
title: Lung tumour and nodule segmenter, CT
summary: A 3D U-Net that outlines one lesion from a box, a box on one slice or a click.
sites: Primary lung tumours and lung nodules on CT in Hounsfield units. No other site or modality.
data:
  - >-
    133 tumours of NSCLC-Radiomics (Lung1), Aerts et al. 2014, The Cancer Imaging Archive, as 1 mm
    crops prepared for the Owkin data challenge. Contours are the radiotherapy GTV. CC BY-NC 3.0.
  - >-
    524 nodules of LIDC-IDRI, Armato et al. 2011, The Cancer Imaging Archive, as crops by the Computer
    Vision Center, UAB. Contours are the consensus of its radiologists. CC BY 3.0.
licence: Part of the data is CC BY-NC 3.0, so use this network for non-commercial work only.
# Mean Dice on test patients, with each side of a box 0 to 5 mm too wide.
dice:
  lung: {patients: 40, box: 0.81, planar_box: 0.79, point: 0.76}
  nodules: {patients: 82, box: 0.87, planar_box: 0.87, point: 0.85}
limits:
  - It has had no external validation. Review every contour.
  - The training crops span at most 92 mm, so larger tumours are outside its experience.
  - It does not tell a lesion from a vessel, atelectasis or other soft tissue inside the prompt.
  - Results from a planar box or a click were measured on crops, and are likely lower on whole scans.

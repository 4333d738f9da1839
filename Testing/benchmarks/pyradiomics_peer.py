"""Extract a cohort with pyradiomics. Arguments: cohort file, protocol file, process count."""

import csv
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from radiomics.featureextractor import RadiomicsFeatureExtractor
from threadpoolctl import threadpool_limits


def extract_patient_features(row):
    """Return the features of one row of the cohort file."""
    extractor = RadiomicsFeatureExtractor(sys.argv[2], additionalInfo=False)
    with threadpool_limits(1):
        return extractor.execute(row["image:CT"], row["region:GTVp"])


if __name__ == "__main__":
    with Path(sys.argv[1]).open(newline="", encoding="utf-8") as file:
        cohort = list(csv.DictReader(file))
    with ProcessPoolExecutor(int(sys.argv[3])) as pool:
        rows = list(pool.map(extract_patient_features, cohort))
    with Path("features.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([rows[0].keys(), *(row.values() for row in rows)])

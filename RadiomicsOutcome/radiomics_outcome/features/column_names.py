"""Recognition of radiomic feature columns as other programs name them."""

import re
from collections.abc import Sequence
from functools import cache

from ..core.errors import format_list
from .catalogue import parse_column

_STATISTIC_PATTERN = (
    r"(suv|hu)?(mean|median|min|max|var|std|standard|skew|kurt|energy|entropy|uniformity|range"
    r"|iqr|interquartile|rms|root|mode|q\d|p\d\d|\d+(th)?_?percentile|r?mad|medad|cov|qcod|tlg)"
)
_SHAPE_PATTERN = (
    r"(volume|vol|voxel|mesh|pixel|surface|area|a?spher|sph_|compac|comp_|elongation|flatness"
    r"|m(aj|in)or|least|max|diam|perimeter|pca|av|com|integ|moran|geary|eccentric|convex|solidity)"
)
# Matched against the lowercase name, with each run of punctuation replaced by an underscore.
_FEATURE_PATTERN = re.compile(
    "|".join(
        [
            # Texture matrices and pyradiomics' classes, with any prefix or suffix.
            r"(glcm|glrlm|glszm|gldzm|glzlm|ngtdm|n?gldm|rlgl|first_?order)\w*[a-z]",
            r"(^|_)(original|wavelet)_(\w+_)?shape(2d|3d)?_[a-z]",
            rf"(^|_)(shape(2d|3d)?|morph(ologic(al)?)?)_?{_SHAPE_PATTERN}",
            rf"(^|_)(stats?|fos|ih|histo(gram)?|intensity(_based)?)_{_STATISTIC_PATTERN}",
            # IBSI's tags, as MIRP and CERR write them.
            r"(^|_)(cm_(joint|diff|sum|inv|corr|auto|clust|info|energy|contrast|dissim)"
            r"|(rlm|szm|dzm|ngt|ngl|ivh)_[a-z]|loc_peak_)",
            # LIFEx.
            r"^(conventional|discretized|morphological|(local_)?intensity_(based|histogram))_[a-z]",
        ]
    )
)


@cache
def is_feature_name(column: str) -> bool:
    """Return whether `column` names a radiomic feature, in this package's spelling or another's.

    Only a name that `parse_column` accepts can be measured on images. The others are read from
    tables by their exact name.
    """
    if parse_column(column):
        return True
    name = re.sub(r"[\W_]+", "_", column.casefold())
    return "diagnostics_" not in name and bool(_FEATURE_PATTERN.search(name))


def format_unused_columns(columns: Sequence[str]) -> str:
    """Return a sentence that names the `columns` that a model was not trained on.

    Only recognised features and pyradiomics' diagnostics are ever abbreviated to a count.
    """
    feature_columns = [name for name in columns if is_feature_name(name) or "diagnostics_" in name]
    other_columns = sorted({*columns} - {*feature_columns})
    return f"Not used: {format_list([*other_columns, *feature_columns], len(other_columns) + 3)}."

"""Matching of structure names to GTVp and GTVn and of words to image roles, and region colours."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

REGIONS = ("GTVp", "GTVn")
# In a user's list of names, this keyword includes the built-in ones.
BUILTIN_NAMES_KEYWORD = "usual"

_COLOURS = {"GTVp": "#FF4F79", "GTVn": "#FFD43B"}
_DEFAULT_COLOUR = "#4DD9E8"
_OWN_CONTOUR_COLOUR = "#FF922B"
_ROLE_WORDS = {
    "CT": {"ct", "cect"},
    "PET": {"pet", "pt", "suv", "suvbw", "fdg"},
    "MR": {"mr", "mri"},
}
_DOSE_WORDS = {"dose", "rtdose"}
_NON_DOSE = r"\b(low|high|full|iso) dose|\bdose \d+ ?c?gy\b"
_MR_SEQUENCES = {"t1", "t2", "flair", "adc"}
_DOSE_SUFFIX = r"( ?([4-8]\d( \d+)?|[4-8]\d{3})( ?c?gy)?)?"
_MODALITY_SUFFIX = r"( (pet|tep|ct|mri?|irm))?"
# Names that only say 'tumour', and so may be a node's when there is another like them.
_UNSPECIFIC_TUMOUR = rf"gtv( ?1)?{_DOSE_SUFFIX}{_MODALITY_SUFFIX}|tumou?r"
_GTV_NODE = r"gtv ?\d* ?(n|ln|nd|nodes?|nodal|gg[sl]?[iv]*[dg]?|ganglions?)|nodal gtv"
_NODE = r"lymph ?nodes?|nodes?|ganglions?"
_SIDE = r"[lrgd]|lt|rt|li|re|left|right|gauche|droite?|ipsi|contra"
_LEVEL = r"level|lvl|(i{1,3}|iv|vi{0,2})[ab]?[lrgd]?|\d[ab]|rp|neck"
# All that may follow a node's name; anything else, such as 'old', needs the user's review.
_NODE_QUALIFIER = rf"\d{{1,2}}[lr]?|{_SIDE}|size|(mrn|p?id) ?\d+"
_REGION_PATTERNS = {
    "GTVn": rf"(({_GTV_NODE})(\d\d?)?( ({_NODE_QUALIFIER}|{_LEVEL})){{0,6}}"
    rf"|({_NODE})(\d\d?)?( ({_NODE_QUALIFIER})){{0,6}})"
    rf"{_DOSE_SUFFIX}{_MODALITY_SUFFIX}",
    "GTVp": rf"gtv ?(p|t|prim[a-z]*|tumou?r|mass)( ?\d+( \d+)?( ?gy)?)?{_MODALITY_SUFFIX}( [lrgd])?"
    rf"|primary( gtv| tumou?r)?|{_UNSPECIFIC_TUMOUR}",
}
_LENGTH = r" ?(\b\d \d|\d+) ?[cm]m\b"
# Margins, elective volumes, planning aids and the body, which are no tumour whatever else they say.
_NON_TUMOUR = (
    r"[cpi]tv|\b(ring|margin|opt|exp|body|external|skin|couch|elec|[eé]lecti[a-z]+|prophyl[a-z]*)\b"
    r"|\d ?[cm]m\b|^(lns?|(lymph ?)?nodes) (levels?|lvl|neck)\b"
)
_NODE_WORD = rf"({_GTV_NODE}|{_NODE}|nodal)(?![a-z])"
_NODE_HINT = (
    rf".*\b({_NODE_WORD}|(lymph)?ad[eé]nopath?|lymphknoten|lymfe?klier|linfon[oó]d|ganglio).*"
    r"|(i{1,3}|iv|vi?)[ab]? ?[lrgd] ?\d*|g ?\d|met(s|asta[a-z]+)?( ?\d+)?"
    rf"|((ln|lk|nd|gg|adp)s?|n(?! ?0$))(\d\d?[a-z]?)?( ({_NODE_QUALIFIER}|{_LEVEL}|\d+ ?c?gy)){{0,6}}"
    rf"{_MODALITY_SUFFIX}"
    rf"|({_SIDE}) (ln|lk|n) ?\d*"
)
# The default names that programs give to new structures.
_DEFAULT_NAME = (
    r"((new|untitled|unnamed) ?)?"
    r"(segment(ation)?|seg|roi|voi|region|mask|label|contour|structure)? ?\d*"
)
# Organs at risk and planning aids, by their stems in English, French, German and Dutch.
_NORMAL_STRUCTURE = (
    r"parot|submand|subling|gland|cord|spin[ae]|myel|moelle|medull|canal|brain|cerv?e[abr]|hirn"
    r"|tronc|stem|chiasm|opti[ckq]|nerv|nrv|retin|cornea|cristallin|orbit|cochl|pituit|hypophys"
    r"|hippoc|lobe|mandib|maxill|oral|cavit|buccal|tongue|lary?n?x|laryn|phary|constric|glott"
    r"|musc|thyro|trach|bronch|airway|carina|sophag|plex|carotid|arter|aort|vein|vessel|lung"
    r"|poumon|heart|coeur|herz|atri|ventri|pericard|breast|chest|stern|clavic|humer|shoulder"
    r"|liver|kidney|spleen|stomach|bowel|duoden|colon|sigmoid|rectum|pancrea|bladder|prostat"
    r"|uter|femur|femor|bone|vertebr|skull|teeth|dental|bolus|isoc|marker|fiducial|artefa|artifa"
    r"|contrast|dose|avoid|patient|outline|contour ext|table|background"
    r"|\b(eyes?|oeil|yeux|lens(es)?|ears?|lips?|ribs?|tmj|smg|pcm|prv|oar|air|iso|bb|organ)(?![a-z])"
)
_VERSION = r"\b(old|new|copy|pre|post|orig[a-z]*|draft|test|v ?\d+)\b"


def get_region_colour(region: str) -> str:
    """Return the display colour of the region named `region`, as `#RRGGBB`."""
    return _COLOURS.get(region, _OWN_CONTOUR_COLOUR if "@" in region else _DEFAULT_COLOUR)


def parse_hex_colour(colour: str) -> list[float]:
    """Convert `#RRGGBB` to red, green and blue from 0 to 1."""
    return [channel / 255 for channel in bytes.fromhex(colour[1:])]


def infer_image_role(word: str, include_mr_sequences: bool = True) -> str | None:
    """Return the role that a word of a file or node name denotes: CT, PET, MR or None.

    Args:
        word: One word, in any case.
        include_mr_sequences: Whether a sequence such as `T1` denotes MR.
    """
    if include_mr_sequences and word.lower() in _MR_SEQUENCES:
        return "MR"
    return next((role for role, words in _ROLE_WORDS.items() if word.lower() in words), None)


def is_dose_name(name: str) -> bool:
    """Return whether a file or node name denotes a dose, and not a low-dose scan or an isodose."""
    words = _normalise_name(name).split()
    if any(infer_image_role(word, include_mr_sequences=False) for word in words):
        return False
    return bool(_DOSE_WORDS.intersection(words)) and not re.search(_NON_DOSE, " ".join(words))


def _normalise_name(name: str) -> str:
    """Return the lower-case words of a name, separated by single spaces."""
    # 'GTV+5' is a margin, 'GTV 5' a fifth lesion, 'GTV+N' a union, and 'GTVn <1cm' a small node.
    text = re.sub(r"[<>≤≥]=? ?[\d.,]+ ?[cm]m", " size ", name.casefold())
    text = re.sub(r"\+[ _]*\d", " margin ", text)
    return re.sub(r"[\W_]+", " ", re.sub(r"[+&](?=[\W_]*[^\W_])", " and ", text)).strip()


def infer_region(name: str) -> str | None:
    """Return the region that a structure's name denotes: GTVp, GTVn or None.

    `GTV-2` gives None, as it is a node in some centres only.
    """
    if re.search(_NON_TUMOUR, words := _normalise_name(name)):
        return None
    return next(
        (region for region, pattern in _REGION_PATTERNS.items() if re.fullmatch(pattern, words)),
        None,
    )


def is_compatible_name(name: str, region: str) -> bool:
    """Return whether the only structure of a file may be used as `region`, by its name."""
    words = _normalise_name(name)
    if not region or re.fullmatch(_DEFAULT_NAME, words):
        return True
    if region not in REGIONS:
        is_unspecific = re.fullmatch(_DEFAULT_NAME, _normalise_name(region)) or is_tumour_name(
            region
        )
        return bool(is_unspecific) and is_tumour_name(name)
    if inferred_region := infer_region(name):
        return inferred_region == region
    if _is_compound_name(words):
        return False
    return region == "GTVn" if is_possible_node_name(name) else is_tumour_name(name)


def is_tumour_name(name: str) -> bool:
    """Return whether a name refers to a tumour or a node, and not to a margin or planning aid."""
    words = _normalise_name(name)
    has_tumour_word = infer_region(name) or re.search(rf"gtv|tumou?r|lesion|^{_NODE_WORD}", words)
    return bool(has_tumour_word and not re.search(_NON_TUMOUR, words))


def is_possible_node_name(name: str) -> bool:
    """Return whether a name may be a lymph node's, including uncertain ones such as `LN2`."""
    words = _normalise_name(name)
    return bool(re.fullmatch(_NODE_HINT, words) and not re.search(_NON_TUMOUR, words))


def is_unrecognised(name: str) -> bool:
    """Return whether a name is not that of an organ, a margin or a planning aid.

    Args:
        name: The name of a structure that belongs to no region.
    """
    words = _normalise_name(name)
    is_normal = re.search(_NORMAL_STRUCTURE, words) and not re.search(r"\b(l?n|lk|gg)\d*\b", words)
    return not (is_normal or re.search(_NON_TUMOUR, words))


def resolve_name(name: str, coded_name: str) -> str:
    """Return the name by which a structure is matched to a region.

    Args:
        name: The structure's name as stored.
        coded_name: The meaning of its coded type: `GTVp`, `GTVn`, `tumour`, `lesion`,
            `metastasis`, `organ` or an empty string.

    Returns:
        `coded_name` where it is more specific than `name`. An explicit name takes
        precedence, because converters often write one default code for every structure.
    """
    words = _normalise_name(name)
    if not coded_name or re.search(f"{_NON_TUMOUR}|{_VERSION}", words) or _is_compound_name(words):
        return name
    if infer_region(name) and not re.fullmatch(_UNSPECIFIC_TUMOUR, words):
        return name
    if is_possible_node_name(name):
        return coded_name if coded_name == "GTVn" else name
    if is_tumour_name(name):
        return coded_name if coded_name in (*REGIONS, "metastasis") else name
    return coded_name if is_unrecognised(name) else name


def _is_compound_name(words: str) -> bool:
    return bool(re.search(r"\b(and|et|und|plus)\b|\b(gtv ?)?(n [pt]|[pt] l?n|tn|pn)\b", words))


def _find_possible_nodes(names: Sequence[str]) -> list[int]:
    """'GTVn 1cm' is a margin beside 'GTVn', and may otherwise be a node of that size."""
    normalised_names = [_normalise_name(name) for name in names]
    stems = [re.sub(_LENGTH, "", name).strip() for name in normalised_names]
    return [
        index
        for index, stem in enumerate(stems)
        if is_possible_node_name(stem)
        and (stem == normalised_names[index] or stem not in normalised_names)
    ]


@dataclass(frozen=True)
class NameMatches:
    """The result of `match_names`, as indices into its names. No region is in both attributes.

    Attributes:
        matched: The structures that make up each region.
        ambiguous: The candidates of each region that needs the user's review.
    """

    matched: dict[str, list[int]]
    ambiguous: dict[str, list[int]]


def match_names(
    names: Sequence[str], patterns: Mapping[str, str] | None = None, coded_names: Sequence[str] = ()
) -> NameMatches:
    """Assign structures to regions by name.

    GTVn is the union of all nodes. Any other region needs exactly one match, and no competing name.

    Args:
        names: The name of each structure.
        patterns: Comma-separated names by region, with `*` and `?` as wildcards. Case, spaces and
            punctuation are ignored. They replace the built-in names unless they include `usual`.
        coded_names: An element for each name, as `resolve_name` takes it, or none.

    Returns:
        The matched and the ambiguous regions. A region without a candidate is in neither.
    """
    patterns_by_region = _parse_patterns(patterns or {})
    listed_regions = [_find_listed_regions(name, patterns_by_region) for name in names]
    if coded_names:
        names = [resolve_name(*pair) for pair in zip(names, coded_names, strict=True)]
    matching_regions = [
        regions or _find_builtin_regions(name, patterns_by_region)
        for name, regions in zip(names, listed_regions)
    ]
    unmatched = [i for i, regions in enumerate(matching_regions) if not regions]
    unmatched_tumours = [i for i in unmatched if is_tumour_name(names[i])]
    unmatched_nodes = [i for i in _find_possible_nodes(names) if not matching_regions[i]]
    words = [_normalise_name(name) for name in names]

    matches = NameMatches({}, {})
    for region, region_patterns in patterns_by_region.items():
        members = [i for i, regions in enumerate(matching_regions) if region in regions]
        has_specific_member = any(
            listed_regions[i] or not re.fullmatch(_UNSPECIFIC_TUMOUR, words[i]) for i in members
        )
        # Unless the user has listed the names, an unmatched tumour may be a node or the primary.
        competitors = []
        if BUILTIN_NAMES_KEYWORD in region_patterns and region == "GTVn":
            competitors = list({*unmatched_tumours, *unmatched_nodes})
        elif BUILTIN_NAMES_KEYWORD in region_patterns and not has_specific_member:
            competitors = [
                i
                for i in unmatched_tumours
                if i not in unmatched_nodes or _is_compound_name(words[i])
            ]
        has_shared_member = any(len(matching_regions[i]) > 1 for i in members)
        # 'GTVn CT' and 'GTVn PET' are two versions of the same nodes.
        stems = {re.sub(f"{_MODALITY_SUFFIX}$", "", words[i]) for i in members}
        has_versions = len(stems) < len({words[i] for i in members if not listed_regions[i]})
        has_extra_members = len(members) > 1 and region != "GTVn"
        if competitors or has_shared_member or has_versions or has_extra_members:
            matches.ambiguous[region] = sorted(members + competitors)
        elif members:
            matches.matched[region] = members
    return matches


def uses_builtin_names(patterns: Mapping[str, str], region: str) -> bool:
    """Return whether the user's `patterns` leave the built-in names of `region` in effect."""
    return BUILTIN_NAMES_KEYWORD in _parse_patterns(patterns)[region]


def _find_listed_regions(name: str, patterns_by_region: Mapping[str, list[str]]) -> set[str]:
    stripped_name = _strip_separators(name)
    return {
        region
        for region, patterns in patterns_by_region.items()
        if any(fnmatchcase(stripped_name, pattern) for pattern in patterns)
    }


def _find_builtin_regions(name: str, patterns_by_region: Mapping[str, list[str]]) -> set[str]:
    region = infer_region(name) or ""
    return {region} if BUILTIN_NAMES_KEYWORD in patterns_by_region.get(region, ()) else set()


def _parse_patterns(patterns: Mapping[str, str]) -> dict[str, list[str]]:
    """Split each region's patterns. GTVp and GTVn default to their built-in names."""
    patterns_by_region = {region: [BUILTIN_NAMES_KEYWORD] for region in REGIONS}
    for region, text in patterns.items():
        if region_patterns := list(filter(None, map(_strip_separators, text.split(",")))):
            patterns_by_region[region] = region_patterns
    return patterns_by_region


def _strip_separators(name: str) -> str:
    return re.sub(r"[^\w*?+]|_", "", name.casefold())

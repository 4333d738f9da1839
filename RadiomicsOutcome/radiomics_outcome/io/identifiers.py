"""Redaction of patient names, numbers and dates, which users often put into structure names."""

import re
import unicodedata
from collections.abc import Iterable

_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR = r"(19|20)\d\d"
# Numbers count from five digits, since a dose in cGy has four.
_NUMBER_OR_DATE = re.compile(
    rf"(?<!\d)(\d{{5,}}|{_YEAR}([\W_]\d\d?){{2}}|(\d\d?[\W_]){{2}}{_YEAR}|"
    r"\d\d?(?P<separator>[./-])\d\d?(?P=separator)\d\d"
    rf"|\d\d?[\W_]?{_MONTH}[\W_]?(\d\d){{1,2}}|{_MONTH}[\W_]\d\d?[\W_]+{_YEAR})(?!\d)"
)
_WORD = r"[^\W_]+"
# Letters that Unicode normalisation does not decompose.
_TRANSLITERATIONS = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe"})
# A shorter word, such as an initial, is a substring of many names, so it must match as a whole.
_MIN_SUBSTRING_LENGTH = 4


def split_normalised_words(text: str) -> list[str]:
    """Split `text` into words, so that Müller, MUELLER and Muller give the same one."""
    return re.findall(_WORD, re.sub(r"(?<=[aou])e|(?<=a)a", "", _fold_case_and_accents(text)))


def redact_identifiers(name: str, identifiers: Iterable[str] = ()) -> str:
    """Replace the identifying parts of `name` with `…`.

    Args:
        name: The name of a structure.
        identifiers: Values such as the patient's name and id. Each word of them is redacted,
            regardless of case, accents and transliteration.

    Returns:
        `name` without those words, dates, and numbers of five or more digits.
    """
    folded_characters = [_fold_case_and_accents(character) for character in name]
    folded_name = "".join(folded_characters)
    # The index in `name` of each character of `folded_name`.
    source_indices = [index for index, folded in enumerate(folded_characters) for _ in folded]
    matches = list(_NUMBER_OR_DATE.finditer(folded_name))
    for word in re.findall(_WORD, _fold_case_and_accents(" ".join(identifiers))):
        if len(word) > 1:
            matches += re.finditer(_build_word_pattern(word), folded_name)
    redacted_indices = {source_indices[i] for match in matches for i in range(*match.span())}
    characters = ["…" if i in redacted_indices else character for i, character in enumerate(name)]
    return re.sub("…+", "…", "".join(characters))


def _fold_case_and_accents(text: str) -> str:
    characters = unicodedata.normalize("NFKD", text.casefold().translate(_TRANSLITERATIONS))
    return "".join(character for character in characters if not unicodedata.combining(character))


def _build_word_pattern(word: str) -> str:
    pattern = re.sub("[aou]", r"\g<0>[ae]?", split_normalised_words(word)[0])
    if len(word) < _MIN_SUBSTRING_LENGTH:
        return rf"(?<![^\W_]){pattern}(?![^\W_])"
    return pattern

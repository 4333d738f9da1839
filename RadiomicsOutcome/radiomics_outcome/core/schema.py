"""The base class of validated documents: protocols, recipes, models and notes."""

import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from .errors import InputError, format_suggestion

# For a union, pydantic adds the member type that it tried to the error's location.
_UNION_MEMBER = re.compile(r"^(constrained-|(list|literal|dict|function-\w+)\[|(int|float|str)$)")


class Schema(BaseModel):
    """An immutable pydantic model that refuses unknown keys, NaN and infinity."""

    model_config = ConfigDict(
        frozen=True, allow_inf_nan=False, serialize_by_alias=True, defer_build=True
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, document: Any) -> Any:
        if isinstance(document, dict):
            valid_keys = [field.alias or name for name, field in cls.model_fields.items()]
            for key in document:
                if key not in valid_keys:
                    suggestion = format_suggestion(str(key), valid_keys)
                    raise ValueError(f"'{key}' is not a known key; {suggestion}")
        return document

    @classmethod
    def parse(cls, document: object, source: str) -> Self:
        """Validate a user's document.

        Args:
            document: Parsed JSON or YAML.
            source: The file name or description that begins an error message.

        Raises:
            InputError: With the location and cause of the first validation error.
        """
        try:
            return cls.model_validate(document)
        except UnicodeError:
            raise InputError(f"{source} holds an invalid Unicode escape; remove it.") from None
        except ValidationError as error:
            first_error = error.errors()[0]
            keys = [str(key) for key in first_error["loc"] if not _UNION_MEMBER.search(str(key))]
            error_location = f", at {'.'.join(keys)}" if any(keys) else ""
            cause = first_error["msg"].removeprefix("Value error, ")
            full_stop = "" if cause.endswith((".", "?")) else "."
            raise InputError(f"{source}{error_location}: {cause}{full_stop}") from None

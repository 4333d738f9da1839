"""The `eqd2` block of a protocol."""

from pydantic import Field

from ..core.schema import Schema


class Eqd2Settings(Schema):
    """The conversion of a dose to its equivalent in 2 Gy fractions.

    Attributes:
        alpha_beta: The tissue's alpha/beta ratio in Gy.
        default_fractions: The number of fractions of a dose whose source and RTPLAN state none.
    """

    alpha_beta: float = Field(gt=0, alias="alphaBeta")
    default_fractions: int | None = Field(None, ge=1, le=999, alias="defaultFractions")

"""The grouping and order in which models are offered."""

from collections.abc import Mapping

from .model import Model

# The first model of a group is its default. Any other model follows these, by name.
_PREFERRED_NAMES = (
    "lung-ct-survival",
    "lung-ct-box-survival",
    "lung-nodule-malignancy",
    "head-neck-survival",
    "oropharynx-survival",
)


def format_group_heading(model: Model) -> str:
    """Return the heading that `model` is listed under, such as `Lung: overall survival`."""
    if model.card.simulated:
        return "Simulated data"
    heading = ": ".join(filter(None, [model.card.site, model.card.question])) or "other"
    return heading[0].upper() + heading[1:]


def sort_models(models: Mapping[str, Model]) -> dict[str, Model]:
    """Order `models`, by name, so that each group is contiguous and simulated models are last."""
    ranks = {name: rank for rank, name in enumerate(_PREFERRED_NAMES)}
    names = sorted(
        models, key=lambda name: (models[name].card.simulated, ranks.get(name, len(ranks)), name)
    )
    headings = [format_group_heading(models[name]) for name in names]
    names.sort(key=lambda name: headings.index(format_group_heading(models[name])))
    return {name: models[name] for name in names}

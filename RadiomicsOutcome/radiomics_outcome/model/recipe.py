"""A recipe: the steps from a table to a validated model. docs/recipes.md explains each key."""

from math import prod
from typing import Any, Literal, Self

from pydantic import (
    Field,
    PrivateAttr,
    SerializerFunctionWrapHandler,
    field_validator,
    model_serializer,
    model_validator,
)

from ..core.errors import InputError, format_suggestion
from ..core.schema import Schema
from .crops import Crop
from .estimator_registry import AUTO, ESTIMATORS, USER_CLASSIFIER
from .group_rule import GroupRule, parse_group_rule
from .selection_steps import SelectionStep, StabilityStep, requires_binary_outcome

_MAX_CANDIDATES = 1000
# The file format stores these keys in this order, as null if unset. A new setting needs no entry.
_ALWAYS_STORED_SETTINGS = (
    *("penalty", "l1_ratio", "trees", "max_features", "gamma", "hidden", "decay", "optimiser"),
    *("loss", "learning_rate", "dropout", "base", "width", "epsilon", "epochs", "first_epoch"),
    *("batch", "flip_axis"),
)
_BINARY_OUTCOME_KEYS = ("tuning", "ensemble", "cut_off")


class Recipe(Schema):
    """Preprocessing, selection, estimator, tuning and validation settings.

    Attributes:
        learner: The estimator's name in `ESTIMATORS`.
        settings: The estimator's settings that the recipe states, each a value or a list from
            which inner folds choose. In YAML and in model files they are top-level keys. `parse`
            checks them against the estimator's own schema.
    """

    name: str
    description: str = ""
    learner: str
    features: list[str] = ["*"]
    clinical_features: list[str] = []
    use: Literal["both", "radiomics", "clinical"] = "both"
    logarithms: bool = True
    clamp: bool = True
    ranks: bool = False
    selection: list[SelectionStep] = []
    select_clinical: bool = False

    settings: dict[str, Any] = {}
    crop: Crop | None = None
    members: int | None = Field(None, ge=1, le=20)
    tuning: Literal["concordance", "weighted"] = "concordance"
    refine: int = Field(0, ge=0, le=100)
    ensemble: bool = False
    cut_off: Literal["median", "youden", "half"] = "median"
    risk_groups: GroupRule | None = None

    folds: int = Field(5, ge=2, le=20)
    repeats: int = Field(3, ge=1, le=100)
    inner_folds: int = Field(5, ge=2, le=20)
    permutations: int = Field(0, ge=0, le=10_000)
    seed: int = Field(0, ge=0, lt=2**32)
    feature_tests: bool = False
    network_sizes: int = Field(0, ge=0, le=30)

    _classifier: Any = PrivateAttr(None)

    @classmethod
    def _list_general_keys(cls) -> list[str]:
        return [key for key in cls.model_fields if key != "settings"]

    @model_validator(mode="before")
    @classmethod
    def _collect_settings(cls, document: Any) -> Any:
        """Move every top-level key that is not a field into `settings`."""
        if not isinstance(document, dict):
            return document
        general_keys = cls._list_general_keys()
        settings = {
            str(key): value
            for key, value in document.items()
            if key not in general_keys and not (value is None and key in _ALWAYS_STORED_SETTINGS)
        }
        fields = {key: value for key, value in document.items() if key in general_keys}
        return fields | {"settings": settings}

    @model_serializer(mode="wrap")
    def _flatten_settings(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        document: dict[str, Any] = {}
        for key, value in serialise(self).items():
            if key == "settings":
                document |= dict.fromkeys(_ALWAYS_STORED_SETTINGS) | value
            elif key != "risk_groups" or value:
                document[key] = value
        return document

    @field_validator("learner")
    @classmethod
    def _check_learner(cls, learner: str) -> str:
        if learner not in ESTIMATORS:
            choices = [name for name in ESTIMATORS if name != USER_CLASSIFIER]
            raise ValueError(f"'{learner}' is not a learner; {format_suggestion(learner, choices)}")
        return learner

    @model_validator(mode="after")
    def _check_survival_options(self) -> Self:
        if not self.is_survival:
            return self
        options = [
            f"the step {step.method}" for step in self.selection if requires_binary_outcome(step)
        ]
        options += [
            f"{key}: {str(getattr(self, key)).lower()}"
            for key in _BINARY_OUTCOME_KEYS
            if getattr(self, key) != Recipe.model_fields[key].default
        ]
        if options:
            raise ValueError(
                f"{options[0]} is for a binary outcome, not for the learner {self.learner}"
            )
        return self

    @classmethod
    def parse(cls, document: object, source: str, *, check_settings: bool = True) -> Self:
        """Validate a recipe's YAML mapping.

        Args:
            document: The mapping, with the estimator's settings as top-level keys.
            source: The file or recipe that error messages name.
            check_settings: Whether to check `settings` too, which imports scikit-learn.

        Raises:
            InputError: If a key is unknown, a value is invalid or two options conflict.
        """
        recipe = super().parse(document, source)
        if not check_settings:
            return recipe
        try:
            recipe._check_setting_names()
            schema = recipe.estimator_class.settings_schema
            settings = schema.parse(recipe.settings, source).model_dump(exclude_unset=True)
            recipe = recipe.model_copy(update={"settings": settings})
            recipe._check_estimator_options()
        except InputError:
            raise
        except ValueError as error:
            message = str(error)
            ending = "" if message.endswith((".", "?")) else "."
            raise InputError(f"{source}: {message}{ending}") from None
        return recipe

    def _check_setting_names(self) -> None:
        setting_names = list(self.estimator_class.settings_schema.model_fields)
        for key in self.settings:
            if key in setting_names:
                continue
            if key in _ALWAYS_STORED_SETTINGS:
                raise ValueError(f"the learner {self.learner} has no setting '{key}'")
            suggestion = format_suggestion(key, [*self._list_general_keys(), *setting_names])
            raise ValueError(f"'{key}' is not a known key; {suggestion}")

    def _check_estimator_options(self) -> None:
        if not 0 < self._count_candidates() <= _MAX_CANDIDATES:
            raise ValueError(
                f"the lists must give from 1 to {_MAX_CANDIDATES} combinations, "
                f"got {self._count_candidates()}"
            )
        self.estimator_class.check_recipe(self)

    def _count_candidates(self) -> int:
        return prod(map(len, self.grid.values()))

    @property
    def is_survival(self) -> bool:
        """Whether the estimator is fitted to event times rather than to a binary outcome."""
        return ESTIMATORS[self.learner].is_survival

    @property
    def estimator_class(self) -> Any:
        """The `Estimator` subclass that `learner` names. Imports scikit-learn, but never torch."""
        return ESTIMATORS[self.learner].import_class()

    @property
    def classifier(self) -> Any:
        """The user's unfitted scikit-learn classifier, or None. It is never stored."""
        return self._classifier

    @property
    def is_ensemble(self) -> bool:
        """Whether the model averages the inner folds' estimators instead of refitting one."""
        return self.ensemble or bool(self.estimator_class.is_always_ensemble)

    @property
    def epochs_per_fit(self) -> int:
        """The epochs of all of a network's candidates and members in one pipeline fit."""
        member_count = min(self.members or self.inner_folds, self.inner_folds)
        return member_count * self._count_candidates() * int(self.grid["epochs"][0])

    @property
    def grid(self) -> dict[str, list[Any]]:
        """The candidate values of each of the estimator's settings, defaults included."""
        settings = self.estimator_class.settings_schema.parse(
            self.settings, f"The recipe {self.name}"
        )
        return {key: list(value) if isinstance(value, list) else [value] for key, value in settings}

    @property
    def tuned_settings(self) -> list[str]:
        """The names of the settings with more than one candidate value."""
        return [key for key, values in self.grid.items() if len(values) > 1]

    @property
    def has_stability_step(self) -> bool:
        """Whether a selection step needs repeated measurements."""
        return any(isinstance(step, StabilityStep) for step in self.selection)

    @property
    def baseline_recipe(self) -> "Recipe":
        """The ridge regression that baseline models, such as volume alone, are fitted with."""
        learner = "cox" if self.is_survival else "logistic"
        return Recipe(name=self.name, learner=learner, seed=self.seed)

    def adapt_to_outcome(self, has_times: bool) -> "Recipe":
        """Return the survival or binary form of the learner `auto`, and any other recipe as it is."""
        if self.learner != AUTO:
            return self
        document = self.model_dump() | {"learner": "survival-auto" if has_times else "binary-auto"}
        return self.parse(document, f"The recipe {self.name}", check_settings=False)

    def override_use(self, use: str | None) -> "Recipe":
        """Return a copy with this `use`, or with its own if `use` is None."""
        document = self.model_dump() | {"use": use or self.use}
        recipe = self.parse(document, f"The recipe {self.name}", check_settings=False)
        recipe._classifier = self._classifier
        return recipe

    def override_risk_groups(self, risk_groups: object) -> "Recipe":
        """Return a copy with the `GroupRule` that `risk_groups` states, or with its own for None."""
        rule = parse_group_rule(risk_groups) or self.risk_groups
        return self.model_copy(update={"risk_groups": rule})

    def replace_estimator(self, classifier: object) -> "Recipe":
        """Return a copy that fits the scikit-learn `classifier`, without the estimator's options."""
        recipe = self.model_copy(
            update={"learner": USER_CLASSIFIER, "settings": {}, "description": ""}
            | {"members": None, "refine": 0, "ensemble": False, "network_sizes": 0}
        )
        recipe._classifier = classifier
        return recipe

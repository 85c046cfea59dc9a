"""The declarations that map a class to a type tag and keys in the manifest.

Tags and keys belong to the file format and never change. Python names are free to change: a
`Field` maps the one to the other.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from enum import Enum, auto
from typing import Any, Protocol, override, runtime_checkable

from vicinal._core.types import FloatArray
from vicinal.serialization.archive import ObjectNode


class Presence(Enum):
    """The `Field.default` of a field that has no default value."""

    REQUIRED = auto()  # a file without the key is corrupt
    OPTIONAL = auto()  # the attribute is set only if the file has the key


@dataclass(frozen=True)
class Field:
    """One key of a codec. A plain string stands for ``Field(string)``.

    Parameters
    ----------
    key : str
        The key in the manifest.
    attribute : str, optional
        The Python name. By default it is ``key``, or ``key + "_"`` for a fitted attribute.
    default : object, optional
        The value for files that lack the key. A new field needs one that gives the old behaviour.
    is_size : bool, default=False
        Whether its integers determine an allocation, and so must be checked on loading.
    """

    key: str
    attribute: str | None = None
    _: KW_ONLY
    default: object = Presence.REQUIRED
    is_size: bool = False


class ArrayRecipe(Protocol):
    """Stored in place of a large array that can be recomputed. Its class needs a codec."""

    def compute(self) -> FloatArray: ...


@runtime_checkable
class Preparable(Protocol):
    """An estimator with private state that follows from its parameters and fitted attributes."""

    def _prepare(self) -> None: ...


type Fields = Iterable[Field | str]
type Upgrade = Callable[[ObjectNode], ObjectNode]
type DerivedArrays = Iterator[tuple[FloatArray, ArrayRecipe]]
# Python values by attribute name.
type Values = Mapping[str, Any]


def index_fields(fields: Fields, suffix: str = "") -> dict[str, Field]:
    """Return the fields by attribute name."""
    declared = (Field(field) if isinstance(field, str) else field for field in fields)
    return {field.attribute or field.key + suffix: field for field in declared}


class Codec:
    """Stores a dataclass or a named tuple as ``{"type", "version", key: value, ...}``.

    Parameters
    ----------
    tag : str
    python_type : type
    fields : list of Field or str
        The arguments of the constructor.
    upgrades : list of callable, optional
        ``upgrades[i]`` converts a JSON node from version ``i + 1`` to the next. A field that has a
        default needs no new version.
    list_derived_arrays : callable, optional
        Yields the large arrays of an instance that need not be stored, each with its recipe.
    """

    def __init__(
        self,
        tag: str,
        python_type: type,
        fields: Fields = (),
        *,
        upgrades: Sequence[Upgrade] = (),
        list_derived_arrays: Callable[[Any], DerivedArrays] | None = None,
    ) -> None:
        self.tag = tag
        self.python_type = python_type
        self.fields = index_fields(fields)
        self.upgrades = upgrades
        self.version = len(upgrades) + 1
        self.list_derived_arrays = list_derived_arrays

    def get_arguments(self, instance: Any) -> Values:
        """Return the constructor arguments that reproduce ``instance``."""
        return {name: getattr(instance, name) for name in self.fields}

    def build_instance(self, arguments: Values) -> object:
        """The inverse of `get_arguments`."""
        return self.python_type(**arguments)


class EnumCodec(Codec):
    """Stores a member of an enumeration by its value, so the values must never change."""

    def __init__(self, tag: str, python_type: type[Enum]) -> None:
        super().__init__(tag, python_type, ["value"])
        self._values = [member.value for member in python_type]

    def has_value(self, value: object) -> bool:
        return value in self._values


class RepeatedSplitterCodec(Codec):
    """scikit-learn's repeated splitters keep ``n_splits`` in a dictionary of inner arguments."""

    @override
    def get_arguments(self, instance: Any) -> Values:
        attributes = instance.cvargs | vars(instance)
        return {name: attributes[name] for name in self.fields}


# What `check_library` records on every fitted estimator.
_INPUT_COLUMN_FIELDS = (
    Field("column_count", "n_features_in_", is_size=True),
    Field("wavelengths"),
    Field("column_names", "feature_names_in_", default=Presence.OPTIONAL),
)


class EstimatorCodec(Codec):
    """Stores an estimator as ``{"type", "version", "params", "state"}``.

    ``params`` lists the arguments of the constructor, and ``state`` the fitted attributes other
    than the input columns. An unfitted estimator has no ``"state"``. Private attributes are not
    stored: a `Preparable` estimator rebuilds them.
    """

    def __init__(
        self,
        tag: str,
        python_type: type,
        params: Fields = (),
        state: Fields = (),
        *,
        upgrades: Sequence[Upgrade] = (),
        list_derived_arrays: Callable[[Any], DerivedArrays] | None = None,
    ) -> None:
        super().__init__(
            tag, python_type, params, upgrades=upgrades, list_derived_arrays=list_derived_arrays
        )
        self.state_fields = index_fields([*_INPUT_COLUMN_FIELDS, *state], suffix="_")

    def get_state(self, estimator: object) -> Values:
        """Return the fitted attributes, of which an unfitted estimator has none."""
        attributes = vars(estimator)
        return {name: attributes[name] for name in self.state_fields if name in attributes}

    def set_state(self, estimator: object, state: Values) -> None:
        vars(estimator).update(state)
        if isinstance(estimator, Preparable):
            estimator._prepare()

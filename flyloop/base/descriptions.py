"""`@description`: frozen data whose keys are converted and checked, from TOML and Python alike."""

import functools
from collections.abc import Callable
from typing import Annotated, Any, TypeVar, dataclass_transform

import attrs

from .clock import DEFAULT_CLOCK, MAX_RATE_HZ, UNDECIDED_CLOCK, Clock, Duration, OffTickError
from .conversion import current_clock, on_clock, structure
from .errors import KeywordError, blame, unknown

T = TypeVar("T")

Positive = Annotated[float, "above zero", lambda value: value > 0]
NonNegative = Annotated[float, "zero or more", lambda value: value >= 0]
RateHz = Annotated[float, "from 0 to 10000", lambda value: 0 <= value <= MAX_RATE_HZ]
Count = Annotated[int, "one or more", lambda value: value >= 1]
Seed = Annotated[int, "zero or more", lambda value: value >= 0]


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(attrs.field,))
def description(cls: type[T]) -> type[T]:
    """Make the class `cls` frozen data with keyword fields, each converted to its annotated type or refused."""

    def with_converters(_: type, fields: list[attrs.Attribute]) -> list[attrs.Attribute]:
        return [field if field.converter else field.evolve(converter=_converter(field)) for field in fields]

    cls = attrs.frozen(cls, kw_only=True, slots=False, field_transformer=with_converters)
    cls.__init__ = _checked(cls.__init__)  # type: ignore[method-assign]
    return cls


def _converter(field: attrs.Attribute) -> Callable[[Any], Any]:
    def convert(value: Any) -> Any:
        with blame(field.name):
            return structure(value, field.type)

    return convert


def _checked(initialise: Callable[..., None]) -> Callable[..., None]:
    """An `__init__` that names wrong keys, and counts all durations inside in the ticks of one clock."""

    def initialise_on(clock: Clock, self: Any, given: dict[str, Any]) -> None:
        vars(self)["_clock"] = clock
        with on_clock(clock):
            initialise(self, **given)

    @functools.wraps(initialise)
    def checked(self: Any, /, *unnamed: Any, **given: Any) -> None:
        fields = {field.alias: field for field in attrs.fields(type(self)) if field.init}
        if unnamed:
            raise KeywordError(f"{type(self).__name__} takes only keywords: {', '.join(fields)}.")
        _check_keys(given, fields)
        if clock := _settled_clock(given, fields):
            initialise_on(clock, self, given)
            return
        # It is not yet part of an experiment, which will decide on the tick.
        clocks = (value.clock for value in given.values() if isinstance(value, Duration))
        try:
            initialise_on(next((clock for clock in clocks if clock != DEFAULT_CLOCK), DEFAULT_CLOCK), self, given)
        except OffTickError:
            if not getattr(self, "may_await_tick", True):
                raise
            initialise_on(UNDECIDED_CLOCK, self, given)

    return checked


def _check_keys(given: dict[str, Any], fields: dict[str, attrs.Attribute]) -> None:
    for key in given:
        if key not in fields:
            raise KeywordError(str(unknown("key", key, fields)))
    for key, field in fields.items():
        if key not in given and field.default is attrs.NOTHING:
            raise KeywordError(f"{key} is missing.")


def _settled_clock(given: dict[str, Any], fields: dict[str, attrs.Attribute]) -> Clock | None:
    """The description's own tick, or else that of the description that it is being put into."""
    if "tick" in fields and fields["tick"].type is Clock:
        with blame("tick"):
            return Clock.of(given.get("tick", DEFAULT_CLOCK))
    return current_clock.get()

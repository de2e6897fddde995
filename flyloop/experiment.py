"""The description of a closed loop."""

from typing import TYPE_CHECKING, Any, Literal, Self, get_args

import attrs

from .clock import Duration, UsualPeriod, next_multiple, require_multiple
from .connectomes.graph import Connectome
from .connectomes.selection import Selection, each_selection
from .errors import InputError, blame
from .fields import description
from .interventions import Intervention, Release, Silence
from .ports import BodySpec, DecoderSpec, EncoderSpec
from .schedule import Schedule
from .study import Study

if TYPE_CHECKING:
    from .loop import Loop

Control = Literal["open-loop", "mirrored", "shuffled", "replay", "bypass"]
CONTROLS = get_args(Control)
LONGEST_SPARE_PERIOD = Duration("1min")  # of an encoder whose period outlasts the run


@description
class Traced:
    """State variables of some cells, sampled at the recording's period unless given their own."""

    cells: Selection
    variables: tuple[str, ...] = ("v",)
    period: Duration | None = None


@description
class Recording:
    """By default the body's usual signals, about every 10 ms. `signals` adds others."""

    period: Duration | None = None
    signals: tuple[str, ...] = ()
    traces: Traced | None = None


@description
class Experiment(Study):
    """Frozen data, checked when it is made. What needs the graph or the body is checked by `build`."""

    body: BodySpec
    encoders: dict[str, EncoderSpec] = attrs.field(factory=dict)
    decoders: dict[str, DecoderSpec] = attrs.field(factory=dict)
    stimulable: tuple[Selection, ...] = ()
    interventions: tuple[Intervention, ...] = ()
    control: Control | None = None
    record: Recording = Recording()
    checkpoint_every: Duration | None = None  # by default, once a minute of wall time

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        with blame("body: period"):
            require_multiple(self.body.period, 1, "the tick")
        to_fit = self.body.period if isinstance(self.body.period, UsualPeriod) else 1
        for field in ("encoders", "decoders"):
            parts = {name: _fitted(spec, to_fit) for name, spec in getattr(self, field).items()}
            object.__setattr__(self, field, parts)
        periods = {f"encoders: {name}: period": spec.period for name, spec in self.encoders.items()}
        periods |= {f"decoders: {name}: period": spec.period for name, spec in self.decoders.items()}
        for field, period in (periods | {"record: period": self.record.period}).items():
            if period is not None:
                with blame(field + " (by default)" * isinstance(period, UsualPeriod)):
                    require_multiple(period, self.body.period, "the body's period")
        for name, encoder in self.encoders.items():
            if encoder.period > max(self.duration, LONGEST_SPARE_PERIOD):
                raise InputError(
                    f"encoders: {name}: period: all the input for {encoder.period} would be made at once, although "
                    f"the run lasts {self.duration}. To look only once, make the period {self.duration}."
                )
            if self.model.input_kind not in encoder.input_kinds:
                raise InputError(
                    f"encoders: {name}: gives {' or '.join(encoder.input_kinds)} input, but "
                    f"{self.model.semantics} takes {self.model.input_kind} input. Choose another encoder or model."
                )
        for number, intervention in enumerate(self.interventions, 1):
            with blame(f"interventions: item {number}"):
                intervention.check(self)
        if self.checkpoint_every == 0:
            raise InputError("checkpoint_every: must be longer than zero.")

    def with_silenced(self, cells: Any, *, throughout: bool = False) -> Self:
        releases = [each.at for each in self.interventions if isinstance(each, Release)] if throughout else []
        silences = [Silence(at=at, cells=each) for each in each_selection(cells) for at in (Duration("0s"), *releases)]
        # They go last, so that the experiment's own interventions keep their numbers.
        return self.with_settings({"interventions": (*self.interventions, *silences)})

    def notes(self, graph: Connectome) -> list[str]:
        late = [each.at for each in self.interventions if each.at >= self.duration]
        return super().notes(graph) + [f"The run ends before the intervention at {at}." for at in late]

    @property
    def schedule(self) -> Schedule:
        return Schedule.of(self)

    def build(self, graph: Connectome | None = None) -> "Loop":
        """The running loop, at tick 0. Pass an earlier loop's `graph` to use it even if its files have changed."""
        from .controls import require_other_input
        from .loop import Loop

        loop = Loop(self, graph)
        require_other_input(loop)
        return loop


def _fitted(spec: Any, body_period: int) -> Any:
    """With a period that was not stated as the next multiple of the body's."""
    if not isinstance(spec.period, UsualPeriod):
        return spec
    period = next_multiple(spec.period.unfitted, body_period)
    return spec if period == spec.period else attrs.evolve(spec, period=spec.period.fitted(period))

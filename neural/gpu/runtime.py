"""`GpuRuntime`, and many trials of it at once.

This file checks the calls, makes sure that a device gives the CPU's results before it is trusted, and turns its
failures into flyloop's errors. A `Network` is the graph and the model on the device, which runtimes share, and a
`Device` is the state of one runtime. Both are imported late, so that a missing numba-cuda gets a helpful message.
"""

import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import attrs
import numpy as np
from numpy.typing import ArrayLike

from flyloop.ports import (
    Clock,
    Connectome,
    Events,
    InputError,
    State,
    UnavailableError,
    as_cells,
    check_advance,
    check_horizon,
    needs_extra,
)

from ..cases import random_case
from ..cpu.runtime import CpuRuntime
from ..inputs import admitted
from ..model import Model
from ..runtime import Runtime, prepared

if TYPE_CHECKING:
    from .device import Network

Method = TypeVar("Method", bound=Callable)
MAX_TRIALS_AT_ONCE = 64
_CHECK_TICKS = 90
_MAX_FREE_BYTES = 2**40  # The simulator says that it has infinitely many.
_trusted: set[type] = set()  # the models with which this device has matched the CPU


def _cuda() -> Any:
    """numba's `cuda` module, or an error that says why no GPU can be used."""
    with needs_extra("gpu"):
        import numba_cuda  # noqa: F401  (numba has an old target of the same name)
        from numba import cuda
    if not cuda.is_available():
        error = cuda.cuda_error() or "there is no NVIDIA device."
        cause = " ".join(str(error).split())  # on one line
        raise UnavailableError(f"no GPU can be used: {cause} The cpu backend gives the same results.")
    return cuda


def _on_device(method: Method) -> Method:
    """Report the device's failures in `method`. Its state is then unknown, so every later call is refused too."""

    @functools.wraps(method)
    def guarded(self: Any, *arguments: Any, **options: Any) -> Any:
        if self._failure is None:
            try:
                return method(self, *arguments, **options)
            except Exception as error:
                is_the_devices = isinstance(error, MemoryError) or "cuda" in type(error).__module__
                if not is_the_devices:
                    raise
                self._failure = f"the GPU failed, or ran out of memory: {error}"
        raise UnavailableError(self._failure)

    return guarded  # type: ignore[return-value]


def _check_device(model: Model) -> None:
    """The first use of a model on a device runs a short comparison with the CPU."""
    if type(model) not in _trusted:
        case = next(model.cases(), None) or random_case("random network", model, seed=0)
        case = attrs.evolve(case, ticks=_CHECK_TICKS, inputs=case.inputs.between(0, _CHECK_TICKS))
        if case.run(functools.partial(GpuRuntime, _is_check=True)) != case.run(CpuRuntime):
            raise UnavailableError(f"this GPU does not give the CPU's bits for {model.semantics}, so it is not used.")
        _trusted.add(type(model))


class GpuRuntime(Runtime):
    """Runs a model on an NVIDIA GPU. Its results agree with the CPU's to the last bit.

    The graph is uploaded once, and the state stays on the device. It takes the arguments of `Runtime`.
    """

    _failure: str | None = None

    def __init__(
        self,
        graph: Connectome,
        model: Model,
        *,
        driven: ArrayLike = (),
        stimulable: ArrayLike = (),
        tick: str | Clock | None = None,
        _is_check: bool = False,
    ):
        _cuda()
        if not _is_check and isinstance(model, Model):
            _check_device(model)
        self._uploaded_input: Events | None = None
        super().__init__(graph, model, driven=driven, stimulable=stimulable, tick=tick)

    def _network(self) -> "Network":
        from .device import Network

        def upload() -> Network:
            return Network(self.graph, self.model, self.model.plan(self.graph, self._constants), self._initial)

        usual_constants, _ = prepared(self.graph, self.model_key, self._start)
        if self._constants is not usual_constants:  # They come from a checkpoint.
            return upload()
        return prepared(self.graph, (self.model_key, "gpu"), upload)

    @_on_device
    def _load(self, state: State, refractory_ticks: np.ndarray, in_flight: Events) -> None:
        from .device import Device

        self._device = Device(self._network(), self.driven, trials=1, stimulable=self.stimulable)
        self._uploaded_input = None
        self._device.load(self.tick, state, self.model.variables, refractory_ticks, in_flight)
        self._uploaded_silence = np.zeros_like(self._is_silenced)

    @_on_device
    def _run(self, stop: int, inputs: Events) -> Events:
        if inputs is not self._uploaded_input:
            self._device.set_inputs([self._from_now_on(inputs)])
            self._uploaded_input = inputs
        if not np.array_equal(self._is_silenced, self._uploaded_silence):
            self._device.set_silenced(self._is_silenced)
            self._uploaded_silence = self._is_silenced.copy()
        (spikes,) = self._device.run(self.tick, stop)
        self.tick = stop
        return spikes

    def close(self) -> None:
        super().close()
        vars(self).pop("_device", None)

    @_on_device
    def snapshot(self) -> State:
        self._require_open()
        return self._device.state(self.model.variables)

    @_on_device
    def _refractory_ticks(self) -> np.ndarray:
        return np.maximum(self._device.free_at() - self.tick, 0)

    @_on_device
    def _in_flight(self) -> Events:
        return self._device.in_flight(self.tick)

    @classmethod
    def trials(cls, graph: Connectome, model: Model, *, driven: ArrayLike = (), count: int) -> "GpuTrials":
        """`count` independent copies of `model` on `graph`, with these `driven` cells, that run in step."""
        return GpuTrials(cls(graph, model, driven=driven), count)

    @classmethod
    def trials_at_once(cls, graph: Connectome, model: Model) -> int:
        """As many copies of `model` on `graph` as half of the free memory holds, or 1 if it must run alone."""
        network = cls(graph, model)._device.network
        if network.is_coupled or model.may_diverge:
            return 1
        free_bytes = min(_cuda().current_context().get_memory_info().free, _MAX_FREE_BYTES)
        return int(np.clip(free_bytes // 2 // network.bytes_per_trial(), 1, MAX_TRIALS_AT_ONCE))

    @staticmethod
    def hardware() -> dict[str, str]:
        """The device's name and the version of numba-cuda, for the record of `flyloop verify`."""
        from importlib.metadata import version

        from .target import SIMULATED

        name = "simulator" if SIMULATED else _cuda().get_current_device().name
        if isinstance(name, bytes):
            name = name.decode()
        return {"gpu": name, "numba-cuda": version("numba-cuda")}


class GpuTrials:
    """`count` copies of the new runtime `first`, which run in step. They fulfil the port `Trials`."""

    _failure: str | None = None

    @_on_device
    def __init__(self, first: GpuRuntime, count: int):
        from .device import Device

        network = first._device.network
        if count < 1 or first.model.may_diverge or (count > 1 and network.is_coupled):
            raise InputError(f"{first.model.semantics} cannot run {count} trials at once.")
        self.tick = 0
        self.horizon = 0
        self._count = count
        self._is_driven = first._is_driven
        self._device = Device(network, first.driven, count)
        none_refractory = np.zeros(network.n_neurons, np.int64)
        self._device.load(self.tick, first.snapshot(), first.model.variables, none_refractory, in_flight=Events())

    @_on_device
    def schedule_inputs(self, events: Sequence[Events], until: int) -> None:
        """Replace the input of each copy by its item of `events`, and set the horizon to the tick `until`."""
        if len(events) != self._count:
            raise InputError(f"give events for each of the {self._count} trials.")
        check_horizon(until, now=self.tick)
        self._device.set_inputs([admitted(each, self.tick, until, self._is_driven, signed=False) for each in events])
        self.horizon = until

    @_on_device
    def advance_to(self, tick: int) -> list[Events]:
        """Run up to `tick`, and return the spikes of each copy."""
        check_advance(tick, now=self.tick, horizon=self.horizon)
        spikes = self._device.run(self.tick, int(tick))
        self.tick = int(tick)
        return spikes

    @_on_device
    def silence(self, cells: ArrayLike) -> None:
        """Set the `cells` that are silenced in all copies."""
        is_silenced = np.zeros_like(self._is_driven)
        is_silenced[as_cells(cells, len(is_silenced), "silenced")] = True
        self._device.set_silenced(is_silenced)

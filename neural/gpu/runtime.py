"""`GpuRuntime`, and many trials of it at once."""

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
_trusted: set[type] = set()  # the models with which this device has matched the CPU


def _cuda() -> Any:
    with needs_extra("gpu"):
        import numba_cuda  # noqa: F401  (numba has an old target of the same name)
        from numba import cuda
    if not cuda.is_available():
        cause = " ".join(str(cuda.cuda_error() or "there is no NVIDIA device.").split())
        raise UnavailableError(f"no GPU can be used: {cause} The cpu backend gives the same results.")
    return cuda


def _on_device(method: Method) -> Method:
    """After a failure the device's state is unknown, so every later call is refused too."""

    @functools.wraps(method)
    def guarded(self: Any, *arguments: Any, **options: Any) -> Any:
        if not (failure := getattr(self, "_failure", None)):
            try:
                return method(self, *arguments, **options)
            except Exception as error:
                if not isinstance(error, MemoryError) and "cuda" not in type(error).__module__:
                    raise
                self._failure = failure = f"the GPU failed, or ran out of memory: {error}"
        raise UnavailableError(failure)

    return guarded  # type: ignore[return-value]


def _check_device(model: Model) -> None:
    """The first use of a model on a device runs a short comparison with the CPU."""
    if type(model) not in _trusted:
        case = next(model.cases(), None) or random_case("random network", model, seed=0)
        case = attrs.evolve(case, ticks=90, inputs=case.inputs.between(0, 90))
        if case.run(functools.partial(GpuRuntime, _is_check=True)) != case.run(CpuRuntime):
            raise UnavailableError(f"this GPU does not give the CPU's bits for {model.semantics}, so it is not used.")
        _trusted.add(type(model))


class GpuRuntime(Runtime):
    """Gives the CPU's bits on an NVIDIA GPU. The graph is uploaded once, and the state stays on the device."""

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

        is_usual = self._constants is prepared(self.graph, self.model_key, self._start)[0]
        return prepared(self.graph, (self.model_key, "gpu"), upload) if is_usual else upload()

    @_on_device
    def _load(self, state: State, refractory_ticks: np.ndarray, in_flight: Events) -> None:
        from .device import Device

        self._device, self._uploaded_input = Device(self._network(), self.driven, 1, self.stimulable), None
        self._device.load(self.tick, state, self.model.variables, refractory_ticks, in_flight)
        self._uploaded_silence = np.zeros_like(self._is_silenced)

    @_on_device
    def _run(self, stop: int, inputs: Events) -> Events:
        if inputs is not self._uploaded_input:
            self._device.set_inputs([inputs[int(np.searchsorted(inputs.ticks, self.tick)) :]])
            self._uploaded_input = inputs
        if not np.array_equal(self._is_silenced, self._uploaded_silence):
            self._device.set_silenced(self._is_silenced)
            self._uploaded_silence = self._is_silenced.copy()
        (spikes,), self.tick = self._device.run(self.tick, stop), stop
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
        """`count` independent copies that run in step."""
        return GpuTrials(cls(graph, model, driven=driven), count)

    @classmethod
    def trials_at_once(cls, graph: Connectome, model: Model) -> int:
        """As many as half of the free memory holds. Models with coupled cells run one at a time."""
        network = cls(graph, model)._device.network
        free_bytes = min(_cuda().current_context().get_memory_info().free, 2**40)
        fitting = int(np.clip(free_bytes // 2 // network.bytes_per_trial(), 1, MAX_TRIALS_AT_ONCE))
        return 1 if len(network.plan.coupled) or model.may_diverge else fitting

    @staticmethod
    def hardware() -> dict[str, str]:
        from importlib.metadata import version

        from .target import SIMULATED

        name = "simulator" if SIMULATED else _cuda().get_current_device().name
        return {"gpu": name.decode() if isinstance(name, bytes) else name, "numba-cuda": version("numba-cuda")}


class GpuTrials:
    """The `Trials` port."""

    @_on_device
    def __init__(self, first: GpuRuntime, count: int):
        from .device import Device

        network, n = first._device.network, first.graph.n_neurons
        if count < 1 or first.model.may_diverge or (count > 1 and len(network.plan.coupled)):
            raise InputError(f"{first.model.semantics} cannot run {count} trials at once.")
        self._is_driven, self._count, self.tick, self.horizon = first._is_driven, count, 0, 0
        self._device = Device(network, first.driven, count)
        self._device.load(0, first.snapshot(), first.model.variables, np.zeros(n, np.int64), Events())

    @_on_device
    def schedule_inputs(self, events: Sequence[Events], until: int) -> None:
        if len(events) != self._count:
            raise InputError(f"give events for each of the {self._count} trials.")
        check_horizon(until, now=self.tick)
        self._device.set_inputs([admitted(each, self.tick, until, self._is_driven, signed=False) for each in events])
        self.horizon = until

    @_on_device
    def advance_to(self, tick: int) -> list[Events]:
        check_advance(tick, now=self.tick, horizon=self.horizon)
        spikes, self.tick = self._device.run(self.tick, int(tick)), int(tick)
        return spikes

    @_on_device
    def silence(self, cells: ArrayLike) -> None:
        n = len(self._is_driven)
        self._device.set_silenced(np.isin(np.arange(n), as_cells(cells, n, "silenced")))

"""The contract of each port. A check raises ContractError, whose message starts with the rule that was broken."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from ..connectomes.graph import Connectome
from ..connectomes.loading import load_connectome
from ..errors import FlyloopError, UnavailableError
from ..events import Events
from ..ports import Body, BodySpec, Context, DecoderSpec, EncoderSpec
from ..state import digest

STEPS = 40
Output = dict[str, Any]


class ContractError(FlyloopError, AssertionError):
    """A plugin or an experiment breaks a rule."""


def require(holds: bool, rule: str, detail: str) -> None:
    if not holds:
        raise ContractError(f"{rule}: {detail}")


def _scribble(arrays: Any) -> None:
    for array in arrays:
        if isinstance(array, np.ndarray) and array.flags.writeable and array.dtype.kind in "fiu":
            array += 1


def _arrays(events: Events) -> Output:
    return {"ticks": events.ticks, "neurons": events.neurons} | (
        {} if events.amounts is None else {"amounts": events.amounts}
    )


def _check_part(make: Callable[[], Any], step: Callable[[Any, int, bool], Output]) -> list[str]:
    """The rules that all ports share. Returns a digest of each step's output.

    `step(part, k, careless)` does the k-th step. If `careless`, it afterwards overwrites the arrays that it passed.
    """

    def play(part: Any, steps: range) -> list[str]:
        return [digest(step(part, k, False)) for k in steps]

    first, rest = range(STEPS // 2), range(STEPS // 2, STEPS)
    expected = play(make(), range(STEPS))
    require(
        play(make(), range(STEPS)) == expected, "determinism", "two parts that were built alike gave different results."
    )

    part = make()
    kept = [step(part, k, False) for k in range(STEPS)]
    require(list(map(digest, kept)) == expected, "no aliasing", "an array that it returned changed later.")
    part = make()
    for k in range(STEPS):
        output = step(part, k, True)
        require(digest(output) == expected[k], "no aliasing", "it kept an array that it was given or had returned.")
        _scribble(output.values())

    part = make()
    require(
        hasattr(part, "get_state") and hasattr(part, "set_state"),
        "state round trip",
        "it needs get_state and set_state.",
    )
    play(part, first)
    try:
        state = part.get_state()
    except UnavailableError:  # it declines, which is allowed; a checkpoint is then refused
        return expected
    require(
        all(isinstance(a, np.ndarray) and not a.dtype.hasobject for a in state.values()),
        "state round trip",
        "state must be plain arrays.",
    )
    saved = digest(state)
    _scribble(part.get_state().values())
    require(
        play(part, rest) == expected[len(first) :] and digest(state) == saved,
        "no aliasing",
        "get_state gave its own arrays.",
    )
    for target, which in ((make(), "a new part"), (part, "a used part")):
        given = copy.deepcopy(state)
        target.set_state(given)
        require(
            play(target, rest) == expected[len(first) :],
            "state round trip",
            f"{which} went on differently from the saved state.",
        )
        target.set_state(given := copy.deepcopy(state))
        _scribble(given.values())
        require(
            play(target, rest) == expected[len(first) :], "no aliasing", "set_state kept the arrays that it was given."
        )
    return expected


def _commands(body: Body, k: int) -> np.ndarray:
    return np.array(list(body.commands.values())) + np.random.default_rng(k // 4).uniform(-1, 1, len(body.commands))


def _observations(body: Body) -> Output:
    return {name: body.observe(name) for name in body.signals}


def check_body(spec: BodySpec, *, seed: int = 0) -> None:
    """Determinism, independence of how calls are cut, state round trip, no aliasing, and harmless observing."""

    def step(body: Body, k: int, careless: bool) -> Output:
        before = _observations(body)  # what was not yet advanced over must follow from the state, too
        body.advance(commands := _commands(body, k), 3)
        _scribble([commands] * careless)
        return {f"{name} before": value for name, value in before.items()} | _observations(body)

    _check_part(lambda: spec.build(seed), step)
    whole, cut, watched = spec.build(seed), spec.build(seed), spec.build(seed)
    for k in range(STEPS):
        whole.advance(_commands(whole, k), 3)
        for body in (cut, watched) * 3:
            body.advance(_commands(body, k), 1)
            _observations(watched)
    final = _observations(whole)
    for name, signal in whole.signals.items():
        require(
            np.shape(final[name]) == signal.shape,
            "shapes",
            f"{name} has shape {np.shape(final[name])}, not {signal.shape}.",
        )
    require(
        digest(_observations(cut)) == digest(final),
        "independence of cuts",
        "three periods differ from three times one.",
    )
    require(
        digest(_observations(watched)) == digest(final),
        "observing changes nothing",
        "a body that was observed moved differently.",
    )


def _history(spec: BodySpec, period: int, seed: int) -> Iterator[Output]:
    body = spec.build(seed)
    for k in range(STEPS):
        yield _observations(body)
        body.advance(_commands(body, k), max(period // spec.period, 1))


def check_encoder(spec: EncoderSpec, body: BodySpec, *, graph: Connectome | None = None, seed: int = 0) -> None:
    """Determinism, state round trip, no aliasing, input only where it belongs, and no reading ahead."""
    graph, history = graph or load_connectome(), list(_history(body, spec.period, seed))

    def make(periods_ahead: int = 0) -> Any:
        own = body.build(seed)
        encoder = spec.build(Context(name="checked", graph=graph, body=own, seed=seed))
        own.advance(_commands(own, 0), periods_ahead)
        return encoder

    def step(encoder: Any, k: int, careless: bool) -> Output:
        seen, start = copy.deepcopy(history[k]), k * spec.period + spec.latency
        events = encoder.encode(seen.__getitem__, start, start + spec.period)
        require(
            len(events.between(start, start + spec.period)) == len(events),
            "input in its window",
            "an event is outside [start, stop).",
        )
        require(
            bool(np.isin(events.neurons, encoder.targets).all()),
            "input to its targets",
            "an event goes to another cell.",
        )
        output = copy.deepcopy(_arrays(events)) if careless else _arrays(events)
        _scribble(seen.values() if careless else ())
        return output

    expected, encoder = _check_part(make, step), make(periods_ahead=50)
    same = [digest(step(encoder, k, False)) for k in range(STEPS)] == expected
    require(same, "no reading ahead", "it reads the body by another way than `observe`.")


def check_decoder(spec: DecoderSpec, body: BodySpec, *, graph: Connectome | None = None, seed: int = 0) -> None:
    """Determinism, state round trip, no aliasing, deafness to cells that are not its sources, and no reading ahead."""
    graph = graph or load_connectome()

    def make(periods_ahead: int = 0) -> Any:
        own = body.build(seed)
        decoder = spec.build(Context(name="checked", graph=graph, body=own, seed=seed))
        own.advance(_commands(own, 0), periods_ahead)
        return decoder

    def step(decoder: Any, k: int, careless: bool, others: bool = True) -> Output:
        random, tick = np.random.default_rng(k), (k + 1) * spec.period + spec.latency
        cells = np.unique(np.r_[random.permutation(decoder.sources)[: k % 4], random.integers(0, graph.n_neurons, 3)])
        spikes = Events(np.sort(k * spec.period + random.integers(0, spec.period, len(cells))), cells)
        spikes = spikes if others else spikes[np.isin(cells, decoder.sources)]
        given = digest(_arrays(spikes))
        values = np.array(decoder.decode(spikes, tick), float)
        require(
            digest(_arrays(spikes)) == given, "no aliasing", "it changed the spikes, which other decoders read too."
        )
        require(
            values.shape == (len(decoder.commands),) and np.isfinite(values).all(),
            "shapes",
            "it must give a finite number for each command.",
        )
        _scribble([spikes.ticks, spikes.neurons] * careless)
        return {"values": values}

    expected = _check_part(make, step)
    for decoder, others, rule, detail in (
        (make(), False, "reads only its sources", "spikes of other cells changed its commands."),
        (make(periods_ahead=50), True, "no reading ahead", "it reads the body, and not only spikes."),
    ):
        require([digest(step(decoder, k, False, others)) for k in range(STEPS)] == expected, rule, detail)


def check_backend(
    backend: Callable[..., Any], model: Any, *, graph: Connectome | None = None, step_ticks: int = 13
) -> None:
    """Determinism, independence of how calls are cut, state round trip, no aliasing, and no reading ahead."""
    graph = graph or load_connectome()
    driven, end = np.arange(min(graph.n_neurons, 30)), STEPS * step_ticks
    random = np.random.default_rng(0)
    size = 40.0 if model.input_kind == "current" else 1.0
    inputs = Events(
        random.integers(0, end, 2 * end), random.choice(driven, 2 * end), random.choice([0.05, 1], 2 * end) * size
    )

    def make() -> Any:
        return backend(graph, model, driven=driven)

    def step(brain: Any, k: int, careless: bool) -> Output:
        if k % 3 == 0:  # so that some input is pending when the state is saved
            brain.schedule_inputs(given := inputs.between(brain.tick, (k + 3) * step_ticks), (k + 3) * step_ticks)
            brain.silence(silenced := driven[k % 5 :: 5].copy())
            _scribble([*_arrays(given).values(), silenced] * careless)
        return _arrays(brain.advance_to((k + 1) * step_ticks))

    def spikes(events: Events, stops: range) -> Events:
        brain = make()
        brain.schedule_inputs(events, end)
        return Events.join([brain.advance_to(stop) for stop in stops])

    _check_part(make, step)
    half, whole = end // 2, spikes(inputs, range(end, end + 1))
    require(len(whole) > 0, "responds", "no input made a spike, so nothing can be checked.")
    early = spikes(inputs.between(0, half), range(end, end + 1))
    require(early.between(0, half) == whole.between(0, half), "no reading ahead", "later input changed earlier spikes.")
    require(spikes(inputs, range(end + 1)) == whole, "independence of cuts", "tick by tick differs from one call.")
    brain = make()
    brain.schedule_inputs(Events(), half)
    try:
        brain.advance_to(half + 1)
    except FlyloopError:
        return
    raise ContractError("no reading ahead: it ran past its horizon.")

"""The contract of each port. A check raises ContractError, whose message starts with the rule that was broken."""

import copy
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from flyloop.base.conversion import retimed
from flyloop.base.errors import FlyloopError, UnavailableError
from flyloop.base.events import Events
from flyloop.base.state import State, digest
from flyloop.connectomes.graph import Connectome
from flyloop.connectomes.io.loading import load_connectome
from flyloop.ports.context import Context
from flyloop.ports.parts import Body, Signal
from flyloop.ports.specs import BodySpec, DecoderSpec, EncoderSpec

STEPS = 40
_ROUNDS = 10  # of made-up signals, which end once the encoder has responded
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


def _is_same(state: State, other: State) -> bool:
    def as_bytes(arrays: State) -> dict[str, Any]:
        return {name: (np.shape(array), np.asarray(array).tobytes()) for name, array in arrays.items()}

    return as_bytes(state) == as_bytes(other)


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
        require(_is_same(target.get_state(), state), "state round trip", f"{which} did not take on the saved state.")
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
    # What the state leaves out may matter only at some moments.
    used, part = part, make()
    for k in range(STEPS):
        state = part.get_state()
        step(part, k, False)
        twins = [make(), used]
        for twin in twins:
            twin.set_state(copy.deepcopy(state))
        is_same = all(play(twin, range(k, k + 1)) == [expected[k]] for twin in twins)
        require(is_same, "state round trip", f"a part went on differently from the state saved at step {k}.")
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

    outputs = _check_part(lambda: spec.build(seed), step)
    require(len(set(outputs)) > 1, "responds", "no command changed any signal, so nothing can be checked.")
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


def _histories(spec: BodySpec, period: int, seed: int) -> Iterator[list[Output]]:
    """What an encoder might see at each step: first the body as it moves, and then made-up values of growing size."""
    body, history = spec.build(seed), []
    for k in range(STEPS):
        history.append(_observations(body))
        body.advance(_commands(body, k), max(period // spec.period, 1))
    yield history
    random = np.random.default_rng(seed)
    for size in (1.0, 30.0, 1000.0) * _ROUNDS:
        # A vector keeps its pattern, so that a picture gets darker and lighter as a whole.
        patterns = {name: random.random(signal.shape) if signal.shape else 1 for name, signal in body.signals.items()}
        yield [
            {name: _within(signal, size, random.random() * patterns[name]) for name, signal in body.signals.items()}
            for _ in range(STEPS)
        ]


def _within(signal: Signal, size: float, shares: Any) -> Any:
    """Values that lie at these `shares` of the signal's range, which reaches to `size` where it has no bound."""
    low = signal.low if np.isfinite(signal.low) else min(signal.high, 0) - size
    high = signal.high if np.isfinite(signal.high) else max(signal.low, 0) + size
    value = low + (high - low) * shares
    return value if signal.shape else float(value)


def _on_one_clock(spec: Any, body: BodySpec) -> tuple[Any, BodySpec]:
    finer = min(spec.period.clock, body.period.clock, key=lambda clock: clock.tick_us)
    return retimed(spec, finer), retimed(body, finer)


def _build(spec: Any, body: BodySpec, graph: Connectome, seed: int, periods_ahead: int = 0) -> Any:
    own = body.build(seed)
    part = spec.build(Context(name="checked", graph=graph, body=own, seed=seed, clock=spec.period.clock))
    own.advance(_commands(own, 0), periods_ahead)
    return part


def check_encoder(spec: EncoderSpec, body: BodySpec, *, graph: Connectome | None = None, seed: int = 0) -> None:
    """Determinism, state round trip, no aliasing, input only where it belongs, and no reading ahead.

    The encoder sees the body move, and then made-up signals. It must give input for one or the other.

    Args:
        spec: The encoder's description.
        body: That of a body with the signals that it reads.
        graph: One with the cells that it selects. By default `demo`.
        seed: For the body and the encoder.
    """
    spec, body = _on_one_clock(spec, body)
    make = functools.partial(_build, spec, body, graph or load_connectome(), seed)
    has_responded = False
    for number, history in enumerate(_histories(body, spec.period, seed)):
        if number > 1 and has_responded:
            return
        step = functools.partial(_encode, spec, history)
        expected = _check_part(make, step)
        ahead = make(periods_ahead=50)
        outputs = [step(ahead, k, False) for k in range(STEPS)]
        require(
            list(map(digest, outputs)) == expected,
            "no reading ahead",
            "it reads the body by another way than `observe`.",
        )
        has_responded |= any(len(output["ticks"]) for output in outputs)
    require(has_responded, "responds", "it gave no input whatever it saw, so nothing can be checked.")


def _encode(spec: EncoderSpec, history: list[Output], encoder: Any, k: int, careless: bool) -> Output:
    seen, start = copy.deepcopy(history[k]), k * spec.period + spec.latency
    events = encoder.encode(seen.__getitem__, start, start + spec.period)
    is_in_window = len(events.between(start, start + spec.period)) == len(events)
    require(is_in_window, "input in its window", "an event is outside [start, stop).")
    is_on_target = bool(np.isin(events.neurons, encoder.targets).all())
    require(is_on_target, "input to its targets", "an event goes to another cell.")
    output = copy.deepcopy(_arrays(events)) if careless else _arrays(events)
    _scribble(seen.values() if careless else ())
    return output


def check_decoder(spec: DecoderSpec, body: BodySpec, *, graph: Connectome | None = None, seed: int = 0) -> None:
    """Determinism, state round trip, no aliasing, deafness to cells that are not its sources, and no reading ahead.

    The decoder gets a few spikes, and then many. If it has sources, their spikes must change a command.

    Args:
        spec: The decoder's description.
        body: That of a body with the commands that it sets.
        graph: One with the cells that it selects. By default `demo`.
        seed: For the body and the decoder.
    """
    graph = graph or load_connectome()
    spec, body = _on_one_clock(spec, body)
    make = functools.partial(_build, spec, body, graph, seed)

    def outputs(decoder: Any, step: Callable[..., Output], **options: Any) -> list[str]:
        return [digest(step(decoder, k, False, **options)) for k in range(STEPS)]

    has_responded = not len(make().sources)
    for burst in (1, 100):
        step = functools.partial(_decode, spec, graph.n_neurons, burst)
        expected = _check_part(make, step)
        is_deaf = outputs(make(), step, others=False) == expected
        require(is_deaf, "reads only its sources", "spikes of other cells changed its commands.")
        is_blind = outputs(make(periods_ahead=50), step) == expected
        require(is_blind, "no reading ahead", "it reads the body, and not only spikes.")
        has_responded |= outputs(make(), step, own=False)[STEPS // 2 :] != expected[STEPS // 2 :]
    require(has_responded, "responds", "no spikes changed a command, so nothing can be checked.")


def _decode(
    spec: DecoderSpec,
    n_neurons: int,
    burst: int,
    decoder: Any,
    k: int,
    careless: bool,
    own: bool = True,
    others: bool = True,
) -> Output:
    """Up to three times `burst` of its `own` sources fire up to `burst` times each, and three `others` do too."""
    random, tick = np.random.default_rng(k), (k + 1) * spec.period + spec.latency
    cells = np.unique(np.r_[random.permutation(decoder.sources)[: k % 4 * burst], random.integers(0, n_neurons, 3)])
    cells = cells.astype(np.int64).repeat(random.integers(1, burst + 1, len(cells)))
    keys = np.unique((k * spec.period + random.integers(0, spec.period, len(cells))) * n_neurons + cells)
    spikes = Events(*np.divmod(keys, n_neurons))
    spikes = spikes[np.where(np.isin(spikes.neurons, decoder.sources), own, others)]
    given = digest(_arrays(spikes))
    values = np.array(decoder.decode(spikes, tick), float)
    require(digest(_arrays(spikes)) == given, "no aliasing", "it changed the spikes, which other decoders read too.")
    is_well_formed = values.shape == (len(decoder.commands),) and np.isfinite(values).all()
    require(is_well_formed, "shapes", "it must give a finite number for each command.")
    _scribble([spikes.ticks, spikes.neurons] if careless else [])
    return {"values": values}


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

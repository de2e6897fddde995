"""The rules that every kind of part must keep: determinism, no aliasing, and the round trip of its state.

*Aliasing* is sharing an array with the caller, so that one changes what the other still needs.
"""

import copy
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import numpy as np

from flyloop.base.errors import FlyloopError, UnavailableError
from flyloop.base.state import State, digest
from flyloop.ports.parts import Stateful

STEPS = 40
_FIRST_HALF = range(STEPS // 2)
_SECOND_HALF = range(STEPS // 2, STEPS)
Output = dict[str, Any]


class ContractError(FlyloopError, AssertionError):
    """A plugin or an experiment breaks a rule. The message starts with the rule's name."""


class Step(Protocol):
    """One of a fixed series of calls to a part."""

    def __call__(self, part: Any, number: int, /, *, careless: bool = False) -> Output:
        """Make the call of this `number` to `part`. If `careless`, then overwrite the arrays that were passed."""


def require(holds: bool, rule: str, detail: str) -> None:
    """Raise a ContractError with the name of the `rule` and some `detail`, unless the rule `holds`."""
    if not holds:
        raise ContractError(f"{rule}: {detail}")


def scribble(arrays: Iterable[Any]) -> None:
    """Change those of `arrays` that can be changed, so that it shows if a part still uses them."""
    for array in arrays:
        if isinstance(array, np.ndarray) and array.flags.writeable and array.dtype.kind in "fiu":
            array += 1


def play(part: Any, step: Step, numbers: Iterable[int] = range(STEPS)) -> list[str]:
    """Take `part` through the `step` of each of these `numbers`, and return a digest of each output."""
    return [digest(step(part, number)) for number in numbers]


def check_part(make: Callable[[], Any], step: Step) -> list[str]:
    """Check the rules that all ports share, and return a digest of each step's output.

    Args:
        make: Builds a new part, the same each time.
        step: Makes the calls that its port is for.
    """
    expected = play(make(), step)
    require(play(make(), step) == expected, "determinism", "two parts that were built alike gave different results.")
    _check_no_aliasing(make, step, expected)
    _check_state(make, step, expected)
    return expected


def _check_no_aliasing(make: Callable[[], Any], step: Step, expected: list[str]) -> None:
    part = make()
    kept = [step(part, number) for number in range(STEPS)]
    require(list(map(digest, kept)) == expected, "no aliasing", "an array that it returned changed later.")

    part = make()
    for number in range(STEPS):
        output = step(part, number, careless=True)
        require(
            digest(output) == expected[number], "no aliasing", "it kept an array that it was given or had returned."
        )
        scribble(output.values())


def _check_state(make: Callable[[], Any], step: Step, expected: list[str]) -> None:
    def goes_on_as_expected(part: Any) -> bool:
        return play(part, step, _SECOND_HALF) == expected[_SECOND_HALF.start :]

    used = make()
    require(isinstance(used, Stateful), "state round trip", "it needs get_state and set_state.")
    play(used, step, _FIRST_HALF)
    try:
        state = used.get_state()
    except UnavailableError:  # it declines, which is allowed; a checkpoint is then refused
        return
    is_plain = all(isinstance(array, np.ndarray) and not array.dtype.hasobject for array in state.values())
    require(is_plain, "state round trip", "state must be plain arrays.")

    saved = digest(state)
    scribble(used.get_state().values())
    require(goes_on_as_expected(used) and digest(state) == saved, "no aliasing", "get_state gave its own arrays.")

    for part, which in ((make(), "a new part"), (used, "a used part")):
        part.set_state(copy.deepcopy(state))
        is_taken_on = _as_bytes(part.get_state()) == _as_bytes(state)
        require(is_taken_on, "state round trip", f"{which} did not take on the saved state.")
        require(goes_on_as_expected(part), "state round trip", f"{which} went on differently from the saved state.")

        given = copy.deepcopy(state)
        part.set_state(given)
        scribble(given.values())
        require(goes_on_as_expected(part), "no aliasing", "set_state kept the arrays that it was given.")

    _check_state_at_every_step(make, step, expected, used)


def _check_state_at_every_step(make: Callable[[], Any], step: Step, expected: list[str], used: Any) -> None:
    """What the state leaves out may matter only at some moments, so a new and a `used` part go on from each."""
    original = make()
    for number in range(STEPS):
        state = original.get_state()
        step(original, number)
        twins = [make(), used]
        for twin in twins:
            twin.set_state(copy.deepcopy(state))
        is_same = all(digest(step(twin, number)) == expected[number] for twin in twins)
        require(is_same, "state round trip", f"a part went on differently from the state saved at step {number}.")


def _as_bytes(state: State) -> dict[str, Any]:
    return {name: (np.shape(array), np.asarray(array).tobytes()) for name, array in state.items()}

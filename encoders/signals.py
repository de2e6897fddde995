"""What the encoders of one signal share: reading it, and matching its items to cells."""

from math import isfinite
from typing import Any

import numpy as np

from flyloop.ports import Context, DivergedError, InputError, Observe, Selection


def finite(observe: Observe, signal: str) -> Any:
    """What `observe` gives for `signal`. NaN or infinity in it is an error."""
    value = observe(signal)
    is_finite = isfinite(value) if isinstance(value, float) else np.isfinite(value).all()
    if not is_finite:
        raise DivergedError(f"the signal {signal} is not finite.")
    return value


def cells_for(context: Context, signal: str, cells: Selection, *, order_matters: bool = False) -> np.ndarray:
    """The cells that a signal drives: all alike if it is one number, and else one item each, as they are listed.

    Args:
        context: The encoder's.
        signal: Its name.
        cells: Their selection.
        order_matters: Whether to keep the listed order for a signal of one number too.
    """
    shape = context.signal(signal).shape
    is_one_number = shape in ((), (1,))
    indices = context.select(cells, as_listed=order_matters or not is_one_number)
    if not is_one_number and shape != indices.shape:
        raise InputError(
            f"signal: {signal} has shape {shape}. It must be one number, or one for each of the {len(indices)} cells."
        )
    return indices

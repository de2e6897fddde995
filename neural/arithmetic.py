"""What kernels are written in. Each target supplies its own versions; these are NumPy's."""

from typing import Any

import numpy as np

# One number, or on a processor a vector of them, in the model's precision.
Real = Any


def mul(a: Real, b: Real) -> Real:
    """A product that rounds by itself. With `*`, a GPU would fuse it into the next sum."""
    return a * b


def where(condition: Any, if_true: Real, if_false: Real) -> Real:
    """A choice without a branch, so that it works on a vector of cells."""
    return np.asarray(np.where(condition, if_true, if_false))[()]

"""What kernels are written in. The CPU and the GPU each supply their own versions, and these are NumPy's."""

from typing import Any

import numpy as np

# One number, or on a processor a vector of them, in the model's precision.
Real = Any


def mul(a: Real, b: Real) -> Real:
    """The product of `a` and `b`, rounded by itself. With `*`, a GPU would fuse it into the next sum."""
    return a * b


def where(condition: Any, if_true: Real, if_false: Real) -> Real:
    """`if_true` where `condition` holds, else `if_false`. It has no branch, so it works on a vector of cells."""
    return np.asarray(np.where(condition, if_true, if_false))[()]

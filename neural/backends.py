"""The descriptions by which an experiment chooses its runtime."""

from typing import Any

from flyloop.ports import BackendSpec, Count, description


@description
class CpuBackend(BackendSpec):
    """Runs the model as compiled code on the processor.

    Args:
        threads: How many to use. None means up to four, as far as more of them make it faster. The results are the
            same on any number.
    """

    threads: Count | None = None

    def runtime_class(self) -> Any:
        from .cpu.runtime import CpuRuntime

        return CpuRuntime


@description
class GpuBackend(BackendSpec):
    """Runs the model on an NVIDIA GPU, with the same results as on the processor.

    It needs the `gpu` extra. The first use of a model runs a short comparison with the processor, and a device that
    gives other results is refused.
    """

    def runtime_class(self) -> Any:
        from .gpu.runtime import GpuRuntime

        return GpuRuntime


@description
class ReferenceBackend(BackendSpec):
    """Runs the model's reference, in plain NumPy. It is slow, and the others are checked against it."""

    def runtime_class(self) -> Any:
        from .reference import ReferenceRuntime

        return ReferenceRuntime

"""The *helpers*, threads that share the work with the caller's own, and when they are worth starting.

Starting a thread costs more than a light trial, and a waiting thread takes a core from other processes. So they start
only once there has been enough heavy work, and leave by themselves when it pauses. Work is counted in *cell-ticks*:
the cells that are awake, times the ticks that they run.
"""

import threading
from collections.abc import Callable

from .blocks import QUIT
from .compiler import NO_INPUT
from .layout import COUPLED, Engine

CELLS_PER_THREAD = 8192  # With fewer, the threads' meeting after each block takes longer than the work.
_HEAVY_CALL = 50_000  # cell-ticks from which a call is worth sharing
_WORTH_A_START = 10_000_000  # cell-ticks of such calls that pay for starting threads


class Helpers:
    """The helpers of one `engine`, each of which runs the compiled `work`.

    Attributes:
        is_heavy: Whether the last call was worth sharing.
        is_beside: Whether the caller has other work to do meanwhile, such as a body's.
    """

    def __init__(self, engine: Engine, work: Callable):
        self.is_heavy = False
        self.is_beside = False
        self._flags = engine.flags
        self._n_awake = engine.shards["n_awake"]
        self._work = work
        self._threads: list[threading.Thread] = []
        self._heavy_work = 0

    def consider(self, engine: Engine, ticks: int) -> None:
        """Start the helpers if they pay, now that `engine` is about to run that many `ticks`."""
        n_threads = len(self._n_awake) - 1
        # The threads' shards are about alike, and asking one is quicker than a sum.
        awake = self._n_awake.item(COUPLED) + self._n_awake.item(COUPLED + 1) * n_threads
        # Beside other work even a light block gains. Alone, it must outweigh the threads' meeting after it.
        self.is_heavy = ticks * awake >= _HEAVY_CALL and (self.is_beside or awake >= CELLS_PER_THREAD)
        if self.is_heavy:
            self._heavy_work += ticks * awake
        if self._heavy_work >= _WORTH_A_START:
            self._heavy_work = 0
            if not any(thread.is_alive() for thread in self._threads):
                self._start(engine, n_threads)

    def _start(self, engine: Engine, n_threads: int) -> None:
        self._flags[QUIT] = 0
        ignored = (0, 0, *NO_INPUT)  # Only the leader is told the ticks and the input.
        self._threads = [
            threading.Thread(target=self._work, args=(engine, number, *ignored), daemon=True)
            for number in range(1, n_threads)
        ]
        for thread in self._threads:
            thread.start()

    def dismiss(self) -> None:
        """Wait until all have left. That is needed before the engine's arrays are replaced, as they hold the old."""
        self._flags[QUIT] = 1
        for thread in self._threads:
            if thread.is_alive():  # An interrupt may have kept it from starting.
                thread.join()

"""The threads that help the caller's own, and when they are worth starting."""

import threading
from collections.abc import Callable

from .blocks import QUIT
from .compiler import NO_INPUT
from .layout import COUPLED, Engine

CELLS_PER_THREAD = 8192  # with fewer, meeting after each block takes longer than the work
# In cell-ticks: a call that is worth sharing, and how much of such work pays for starting threads.
_HEAVY_CALL, _WORTH_A_START = 50_000, 10_000_000


class Helpers:
    """They start once there has been enough heavy work, and leave by themselves when it pauses."""

    def __init__(self, engine: Engine, work: Callable):
        self._flags, self._n_awake, self._work = engine.flags, engine.shards["n_awake"], work
        self._threads: list[threading.Thread] = []
        self._heavy_work, self.is_heavy = 0, False
        self.is_beside = False  # whether the caller has other work, such as a body

    def consider(self, engine: Engine, ticks: int) -> None:
        """Called before the engine runs that many ticks."""
        n_threads = len(self._n_awake) - 1
        awake = self._n_awake.item(COUPLED) + self._n_awake.item(COUPLED + 1) * n_threads
        # Beside other work even a light block gains. Alone, it must outweigh the threads' meeting after it.
        self.is_heavy = ticks * awake >= _HEAVY_CALL and (self.is_beside or awake >= CELLS_PER_THREAD)
        if self.is_heavy:
            self._heavy_work += ticks * awake
        if self._heavy_work >= _WORTH_A_START:
            self._heavy_work = 0
            if not any(thread.is_alive() for thread in self._threads):
                self._flags[QUIT] = 0
                self._threads = [
                    threading.Thread(target=self._work, args=(engine, k, 0, 0, *NO_INPUT), daemon=True)
                    for k in range(1, n_threads)
                ]
                for thread in self._threads:
                    thread.start()

    def dismiss(self) -> None:
        """Needed before the engine's arrays are replaced, since they hold the old ones."""
        self._flags[QUIT] = 1
        for thread in self._threads:
            if thread.is_alive():  # an interrupt may have kept it from starting
                thread.join()

"""A window that shows pictures at a steady rate."""

import numpy as np

from flyloop.base.errors import needs_extra


class Screen:
    def __init__(self, frames_per_s: float):
        with needs_extra("video"):
            import pygame
        pygame.display.init()
        self._pygame, self._clock, self._frames_per_s = pygame, pygame.time.Clock(), frames_per_s

    def show(self, picture: np.ndarray) -> None:
        display, surface = self._pygame.display, self._pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        (display.get_surface() or display.set_mode(surface.get_size())).blit(surface, (0, 0))
        self._pygame.event.pump()
        display.flip()
        self._clock.tick(self._frames_per_s)

    def close(self) -> None:
        self._pygame.display.quit()

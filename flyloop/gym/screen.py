"""A window that shows pictures at a steady rate."""

import numpy as np

from flyloop.base.errors import needs_extra


class Screen:
    """A window that shows at most `frames_per_s` pictures a second."""

    def __init__(self, frames_per_s: float):
        with needs_extra("video"):
            import pygame
        pygame.display.init()
        self._pygame = pygame
        self._clock = pygame.time.Clock()
        self._frames_per_s = frames_per_s

    def show(self, picture: np.ndarray) -> None:
        """Show `picture`, which is rows of RGB pixels, and wait until the next one is due."""
        display = self._pygame.display
        surface = self._pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        window = display.get_surface() or display.set_mode(surface.get_size())
        window.blit(surface, (0, 0))
        self._pygame.event.pump()
        display.flip()
        self._clock.tick(self._frames_per_s)

    def close(self) -> None:
        """Close the window."""
        self._pygame.display.quit()

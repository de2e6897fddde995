"""A fruit fly's whole connectome as a spiking network, in a closed loop with a body."""

from pathlib import Path

import gymnasium
import lazy_loader

# The public names are listed in __init__.pyi, and each is imported when first used.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

# In a checkout the plugin folders stand beside this one, not inside it.
_root = Path(__file__).parent.parent
if (_root / "pyproject.toml").exists() and (_root / "neural").is_dir():
    __path__.append(str(_root))

for _name in ("Track", "TrackDecoder", "PointMass"):
    gymnasium.register(f"flyloop/{_name}-v0", f"flyloop.tasks:{_name}")

from .current import CurrentEncoder as CurrentEncoder
from .door import odour_responses as odour_responses
from .odour import OdourEncoder as OdourEncoder
from .rate import ProprioceptionEncoder as ProprioceptionEncoder
from .rate import RateEncoder as RateEncoder
from .rate import TasteEncoder as TasteEncoder
from .vision import LoomingEncoder as LoomingEncoder
from .vision import ObjectEncoder as ObjectEncoder

from .rate import RateEncoder as RateEncoder
from .rate import TasteEncoder as TasteEncoder
from .rate import ProprioceptionEncoder as ProprioceptionEncoder
from .current import CurrentEncoder as CurrentEncoder
from .vision import ObjectEncoder as ObjectEncoder
from .vision import LoomingEncoder as LoomingEncoder
from .odour import OdourEncoder as OdourEncoder
from .odour import odour_responses as odour_responses

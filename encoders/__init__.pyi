from .current import CurrentEncoder as CurrentEncoder
from .odour import OdourEncoder as OdourEncoder
from .odour import odour_responses as odour_responses
from .rate import ProprioceptionEncoder as ProprioceptionEncoder
from .rate import RateEncoder as RateEncoder
from .rate import TasteEncoder as TasteEncoder
from .vision import LoomingEncoder as LoomingEncoder
from .vision import ObjectEncoder as ObjectEncoder

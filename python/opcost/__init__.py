"""Count one block of a program under `opcost run`, read the thresholds in force, and cool functions down.

All of it is harmless when the program runs without opcost.
"""

from ._code import reset_code
from ._host import active
from ._region import Region, region
from ._thresholds import Thresholds, thresholds

__all__ = ["Region", "Thresholds", "active", "region", "reset_code", "thresholds"]

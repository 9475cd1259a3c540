"""Why a result is reused less often than it could be."""

from __future__ import annotations

from typing import NamedTuple

HIGHEST_LEVEL = 3


class Limit(NamedTuple):
    """The highest cache level that is safe, and its cause. Of several, `min` gives the one that binds."""

    level: int
    why: str = ""
    remedy: str = ""  # What would lift it, if anything would.


NO_LIMIT = Limit(HIGHEST_LEVEL)

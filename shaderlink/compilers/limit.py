"""Why a result is reused less often than it could be."""

from __future__ import annotations

from msgspec import Struct

HIGHEST_LEVEL = 3
_EFFECTS = ("every build makes it anew", "any edit compiles", "any edit to code compiles")


class Limit(Struct, frozen=True, order=True, gc=False):
    """The highest cache level that is safe, and its cause. `min` of several limits gives the strictest.

    Level 0 means that the result is never stored.
    """

    level: int
    why: str = ""
    remedy: str = ""  # What the user can do to lift the limit, if anything.


NO_LIMIT = Limit(HIGHEST_LEVEL)


def describe_limit(limit: Limit) -> str:
    return f"{limit.why}: {_EFFECTS[limit.level]}" + (f"; {limit.remedy}" if limit.remedy else "")

"""Why a result is reused less often than it could be."""

from __future__ import annotations

from msgspec import Struct

SLICE_LEVEL = 3  # The highest level that gives the compiler's own bytes.
HIGHEST_LEVEL = 4
_EFFECTS = (
    "every build makes it anew",
    "any edit compiles",
    "any edit to code compiles",
    "an edit to any function compiles",
)


class Limit(Struct, frozen=True, order=True, gc=False):
    """The highest cache level that is safe, and its cause. `min` of several limits gives the strictest.

    Level 0 means that the result is never stored.
    """

    level: int
    why: str = ""
    remedy: str = ""  # What the user can do to lift the limit, if anything.

    def is_felt_at(self, level: int) -> bool:
        """Whether a build at this cache level tells of the limit. At level 3 it also tells what level 4 would lift."""
        return self.level < level or self.level == level == SLICE_LEVEL


NO_LIMIT = Limit(HIGHEST_LEVEL)


def describe_limit(limit: Limit) -> str:
    return f"{limit.why}: {_EFFECTS[limit.level]}" + (f"; {limit.remedy}" if limit.remedy else "")

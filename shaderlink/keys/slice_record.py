"""Key level 3: which result belongs to a slice, and for which of the declarations outside it that result holds."""

from __future__ import annotations

import hashlib

from msgspec import Struct, field

from shaderlink.hlsl.slicer.parts import Slice, split_witnesses
from shaderlink.keys.manifest import Result


class SliceRecord(Struct, frozen=True):
    """What is stored under the key of a slice. Its fields are stored by name."""

    result: Result
    unreached: bytes  # A digest of the unreached declarations that were known to compile once it was made.
    with_messages: list[bytes] = field(name="noisy")  # The witnesses of those that may have drawn a message.
    outline: dict[str, bytes]  # A digest of each reached declaration, by label, to say which one changed.
    only_for: str  # If the messages quote a command line, the manifest's key of the call that had it.

    def has_messages_of(self, sliced: Slice) -> bool:
        """Whether the declarations that drew its messages are still there, in the same order."""
        return among_unreached(sliced, set(self.with_messages)) == self.with_messages


def among_unreached(sliced: Slice, witnesses: set[bytes]) -> list[bytes]:
    """Those of the witnesses that are not reached, in the order of the text."""
    return [each for each in split_witnesses(sliced.unreached) if each in witnesses] if witnesses else []


def unreached_digest(sliced: Slice) -> bytes:
    return hashlib.sha256(sliced.unreached).digest()

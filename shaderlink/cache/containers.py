"""Tests the container in a stored value against the digest in that container's header.

An entry's checksum shows only that the entry is as its writer left it. The writer's memory or disk may have damaged the
shader before that, and Direct3D would then refuse it on a player's machine.
"""

from __future__ import annotations

from shaderlink.dxil.container import MAGIC
from shaderlink.dxil.digest import digest_state
from shaderlink.job import Artifact


def has_damaged_container(value: object) -> bool:
    """`value` may be an artifact, or have one in its field `artifact`, as the result of a pass or a link does."""
    artifact = getattr(value, "artifact", value)
    if not (isinstance(artifact, Artifact) and artifact.binary.startswith(MAGIC)):
        return False
    return digest_state(artifact.binary) == "invalid"

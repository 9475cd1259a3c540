"""Every key under which a compile's result is stored.

Users' caches are found through these, so each is spelled out here and follows no class. Put a new part into a key only
when it is set, so that the keys without it stay as they are.
"""

from __future__ import annotations

import posixpath

from shaderlink.cache.entry import key_of
from shaderlink.compilers.call import Call, Traits
from shaderlink.job import Artifact

_SCHEME = 1  # Raising it empties every cache. To distrust only some results, go by a candidate's revision.
_OPENINGS = 1  # The version of outlines and baselines. Raise it whenever reach or a witness changes.
_TRIAL = 1

Digests = tuple[str, ...]


def manifest_key(compiler: Digests, level: int, call: Call) -> str:
    fields = {
        "tool": call.tool,
        "source": call.source,
        "profile": call.profile,
        "entry": call.entry,
        "defines": call.defines,
        "include_dirs": call.include_dirs,
        "args": call.args,
        "text": call.text,
    }
    return key_of("manifest", _SCHEME, compiler, level, fields)


def scope_key(compiler: Digests, traits: Traits) -> str:
    """All outside the source that decides whether an unreached declaration compiles."""
    return key_of(_SCHEME, compiler, *traits.scope)


def slice_key(scope: str, call: Call, slice_digest: bytes, macro_values: str, messages: str) -> str:
    return key_of(
        "slice",
        scope,
        call.profile,
        call.tool,
        posixpath.basename(call.source),  # A static initializer is named after the source file.
        call.entry,
        slice_digest,
        macro_values,
        messages,
    )


def checked_key(scope: str, file: str) -> str:
    return key_of("proofs", scope, file)


def outline_key(scope: str, identity: object) -> str:
    return key_of("outline", _OPENINGS, scope, identity)


def baseline_key(encoded: bytes) -> str:
    return key_of("baseline", _OPENINGS, encoded)


def artifact_key(artifact: Artifact) -> str:
    fields = {
        "binary": artifact.binary,
        "pdb": artifact.pdb,
        "reflection": artifact.reflection,
        "exports": artifact.exports,
    }
    return key_of("artifact", fields | ({"extras": artifact.extras} if artifact.extras else {}))


def derived_key(tools: Digests, request: object) -> str:
    """The request's class may change freely, because `tools` holds the digest of our own code."""
    return key_of("derived", tools, request)


def identity_key(compiler: Digests) -> str:
    return key_of("identity", compiler)


def trial_key(compiler: Digests) -> str:
    return key_of("slices soundly", _TRIAL, compiler)

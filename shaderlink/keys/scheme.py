"""Every key under which a compile's result is stored.

Each key of a result contains a digest of the code that decides results, so only that code ever reads it. A fixed slicer
thus never sees what the faulty one stored, and the classes that go into these keys may change freely.
"""

from __future__ import annotations

import hashlib
import os

from shaderlink.cache.entry import key_of
from shaderlink.compilers.call import Call, Traits
from shaderlink.files import PACKAGE_FOLDER, read_bytes
from shaderlink.hlsl.slicer.parts import file_name
from shaderlink.job import Artifact
from shaderlink.once import once

_DECIDING_PACKAGES = ("hlsl", "keys", "compilers", "sources", "dxil", "ir")
_DECIDING_MODULES = ("files.py", "job.py")

Digests = tuple[str, ...]


@once
def deciding_code() -> str:
    """A digest of the code that decides what a compile gives. It is the same on every system."""
    names = list(_DECIDING_MODULES)
    for package in _DECIDING_PACKAGES:
        for folder, _, files in os.walk(os.path.join(PACKAGE_FOLDER, package)):
            below = folder[len(PACKAGE_FOLDER) + 1 :].replace(os.sep, "/")
            names += [f"{below}/{each}" for each in files if each.endswith(".py")]
    code = b"\0".join(read_bytes(os.path.join(PACKAGE_FOLDER, each)) for each in sorted(names))
    return hashlib.sha256(code.replace(b"\r\n", b"\n")).hexdigest()


def manifest_key(compiler: Digests, level: int, call: Call) -> str:
    return key_of("manifest", deciding_code(), compiler, level, call)


def scope_key(compiler: Digests, traits: Traits) -> str:
    """A digest of all outside the source that decides whether a declaration compiles: the compiler and arguments."""
    return key_of("scope", deciding_code(), compiler, traits.check_scope)


def slice_key(scope: str, call: Call, traits: Traits, code: tuple[bytes, str, str], *, is_for_level_four: bool) -> str:
    """`code` is the slice's digest, the values of the macros that arguments name, and the preprocessor's messages."""
    source = file_name(call.source)  # A static initializer is named after the source file.
    rest_of_call = (call.profile, call.purpose, source, call.entry, traits.output_words)
    return key_of("equivalent slice" if is_for_level_four else "slice", scope, rest_of_call, code)


def checked_key(scope: str, file: str) -> str:
    return key_of("checked", scope, file)


def artifact_key(artifact: Artifact) -> str:
    return key_of("artifact", artifact)


def derived_key(tools: Digests, request: object) -> str:
    """`tools` must include the digest of all our code, since a pass or a writer may use any of it."""
    return key_of("derived", tools, request)


def identity_key(compiler: Digests) -> str:
    return key_of("identity", deciding_code(), compiler)


def trial_key(compiler: Digests, with_debug_information: bool) -> str:
    return key_of("slices soundly", deciding_code(), compiler, with_debug_information)


def allowance_key() -> str:
    return key_of("allowance for audits")


def hold_key() -> str:
    return key_of("held", deciding_code())

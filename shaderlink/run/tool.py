"""The files of a compiler, or of shaderlink itself, with the digests that stand for them in keys."""

from __future__ import annotations

import hashlib
import os
from typing import NamedTuple

from shaderlink.diagnostics import UsageError
from shaderlink.files import PACKAGE_FOLDER, fingerprint, read_bytes
from shaderlink.once import once


class Tool(NamedTuple):
    """A compiler's files with their digests, and the fingerprints that the files had when they were hashed."""

    name: str
    origin: str
    files: tuple[str, ...]
    digests: tuple[str, ...]
    fingerprints: dict[str, int]
    is_optional: bool = False
    is_tested: bool = False  # The files are exactly those that shaderlink's own tests run.
    warnings: tuple[str, ...] = ()  # One for each compiler that the search for it passed over.


def file_digest(path: str) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise UsageError(f"cannot read {path}: {error.strerror}") from None


@once
def own_fingerprints() -> dict[str, int]:
    paths = [os.path.join(folder, name) for folder, _, names in os.walk(PACKAGE_FOLDER) for name in names]
    return {path: fingerprint(path) for path in sorted(paths) if path.endswith(".py")}


@once
def own_code() -> Tool:
    """shaderlink's own source. Its digest is in the keys of passes, links and writers, and in the ledger."""
    fingerprints = own_fingerprints()
    code = b"".join(map(read_bytes, fingerprints)).replace(b"\r\n", b"\n")
    return Tool("shaderlink", "", (), (hashlib.sha256(code).hexdigest(),), fingerprints)

"""Lets a result depend on a folder. `FOLDER/*` stands for the list of its names, and `FOLDER/.` for its presence."""

from __future__ import annotations

import hashlib
import os

from shaderlink.files import MISSING, fingerprint
from shaderlink.sources.view import File, Lookup

LISTING, PRESENCE = "/*", "/."


def is_about_a_folder(path: str) -> bool:
    return path.endswith((LISTING, PRESENCE))


def folder_digest(root: str, path: str) -> bytes:
    """The digest for a path that ends in `/*` or `/.`. It is empty if there is no such folder."""
    folder = os.path.join(root, path[:-1])
    if path.endswith(PRESENCE):
        return b"present" if os.path.isdir(folder) else b""
    try:
        with os.scandir(folder) as entries:
            names = sorted((entry.name, entry.is_dir()) for entry in entries)
    except (OSError, ValueError):
        return b""
    return hashlib.sha256(ascii(names).encode()).digest()


def look_at_folder(root: str, path: str) -> File:
    place = os.path.normpath(os.path.join(root, path[:-1]))
    fingerprints = {place: fingerprint(place)}
    # A depfile or a watch cannot name a folder that is missing, so they get the nearest one above it.
    while fingerprints[place] == MISSING and (place := os.path.dirname(place)) not in fingerprints:
        fingerprints[place] = fingerprint(place)
    if not (digest := folder_digest(root, path)):
        return File(Lookup(path), fingerprints)
    # `problem` is the error that a compiler gets if a source has `#include "folder/*"`.
    return File(Lookup(path, path, digest, problem=f"'{path}' is not a file"), fingerprints)

"""The list of a folder's names as something to depend on. Its path is the folder's, followed by `/*`."""

from __future__ import annotations

import hashlib
import os

from shaderlink.files import MISSING, signature
from shaderlink.sources.view import File, Lookup

LISTING = "/*"


def listing_digest(folder: str) -> bytes:
    """It is empty if there is no such folder."""
    try:
        with os.scandir(folder) as entries:
            names = sorted((entry.name, entry.is_dir()) for entry in entries)
    except (OSError, ValueError):
        return b""
    return hashlib.sha256(ascii(names).encode()).digest()


def look_at_listing(root: str, path: str) -> File:
    folder = place = os.path.normpath(os.path.join(root, path.removesuffix(LISTING) or "/"))
    evidence = {place: signature(place)}
    # A depfile or a watch cannot name a folder that is missing, so they get the nearest one above it.
    while evidence[place] == MISSING and (place := os.path.dirname(place)) not in evidence:
        evidence[place] = signature(place)
    if not (digest := listing_digest(folder)):
        return File(Lookup(path), evidence)
    # The problem is for a compiler, should a source have `#include "folder/*"`.
    return File(Lookup(path, path, digest, problem=f"'{path}' is not a file"), evidence)

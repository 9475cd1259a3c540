"""Where a shader's outputs go. Every name works on Windows, and no two differ only in letter case."""

from __future__ import annotations

import functools
import hashlib
import posixpath
import re

from shaderlink.config.nodes import Problems, place_of
from shaderlink.job import Shader

_MAX_SUFFIX_LENGTH = 100
_MAX_NAME_BYTES = 255  # Every common file system allows a file or folder name of this length.
_UNSAFE_ON_WINDOWS = re.compile(r'[<>:"|?*\x00-\x1f]|[. ](?=/)')
_DEVICE_NAME = re.compile(r"(?:^|/)(?:con|prn|aux|nul|com\d|lpt\d)(?=[./]|$)", re.IGNORECASE)


def _short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:8]


def _escapes_folder(path: str) -> bool:
    normal = posixpath.normpath(path.replace("\\", "/"))
    return normal.partition("/")[0].lower() in ("", ".", "..", ".shaderlink") or bool(re.match(r"[A-Za-z]:", normal))


def _safe_path(path: str) -> str:
    """Respell the names that Windows forbids, such as `aux` or `a:b`. A digest keeps the result distinct."""
    normal = posixpath.normpath(path.replace("\\", "/"))
    safe = _DEVICE_NAME.sub(r"\g<0>_", _UNSAFE_ON_WINDOWS.sub("_", normal))
    return safe if safe == normal else f"{safe}-{_short_digest(normal)}"


def output_stem(written: str, filled: str, extension: str, problems: Problems) -> str:
    if _escapes_folder(filled):
        problems.add(written, f"the output '{filled}' is outside the output folder")
    return _safe_path(filled.removesuffix(extension))


@functools.lru_cache(maxsize=4096)
def axis_suffixes(macro: str, values: tuple[str | None, ...]) -> tuple[str, ...]:
    """What each value adds to a file name, such as `.FOG-1`. SCons would take `FOG=1` in a target for a variable."""
    folded = [value.casefold() for value in values if value is not None]
    has_case_clash = len(set(folded)) < len(folded)

    def suffix(value: str) -> str:
        plain = re.sub(r"[^A-Za-z0-9_]", "_", value)
        return f".{macro}-{plain}" + ("" if plain == value and not has_case_clash else f"-{_short_digest(value)}")

    return tuple("" if value is None else suffix(value) for value in values)


def _shortened(name: str, room: int) -> str:
    if len(encoded := name.encode(errors="replace")) <= room:
        return name
    return f"{encoded[: room - 17].decode(errors='ignore')}-{hashlib.sha256(encoded).hexdigest()[:16]}"


def within_name_limit(stem: str, ending_bytes: int = 0) -> str:
    """The path with each name cut to what a file system takes, leaving room at its end for an extension."""
    if 4 * len(stem) + ending_bytes <= _MAX_NAME_BYTES:  # A character takes at most four bytes in UTF-8.
        return stem
    *folders, name = stem.split("/")
    return "/".join(
        [*(_shortened(each, _MAX_NAME_BYTES) for each in folders), _shortened(name, _MAX_NAME_BYTES - ending_bytes)]
    )


def longest_ending(shader: Shader) -> int:
    """The most bytes that any of the shader's outputs adds to its stem."""
    return max((len(path[len(shader.stem) :].encode()) for path in shader.outputs.values()), default=0)


def with_suffix(base: str, suffix: str) -> str:
    if len(suffix) > _MAX_SUFFIX_LENGTH:
        return f"{base}{suffix[: _MAX_SUFFIX_LENGTH - 17]}-{hashlib.sha256(suffix.encode()).hexdigest()[:16]}"
    return base + suffix


class OutputClaims:
    """The output paths and array names that are taken, so that a second claim is an error."""

    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._owners: dict[str, tuple[str, str]] = {}
        self._reported: set[int] = set()

    def claim(self, path: str, owner: str, variant: str) -> None:
        """Take a path. `owner` is the key of the entry that writes it."""
        self._claim(path.casefold(), (owner, variant), f"output, {path}")

    def claim_array(self, name: str, owner: str, variant: str) -> None:
        self._claim(
            f"\0{variant}\0{name}", (owner, variant), f"array in their headers, {name}; give one another 'output'"
        )

    def _claim(self, folded: str, claimant: tuple[str, str], what: str) -> None:
        earlier = self._owners.setdefault(folded, claimant)
        if earlier is claimant:
            return
        (first, first_variant), (owner, variant) = earlier, claimant
        if id(owner) in self._reported:  # An entry gets one error, however many of its permutations clash.
            return
        self._reported.add(id(owner))
        if first_variant != variant:
            who = f"the variants '{first_variant}' and '{variant}' of '{owner}'"
            what += "; put {variant} into its path"
        else:
            who = f"two jobs of '{owner}'" if first is owner else f"'{owner}' and '{first}' ({place_of(first)})"
        self._problems.add(owner, f"{who} have the same {what}")

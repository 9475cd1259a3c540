"""Fills `%(Filename)` and its like into the items that MSBuild prints. MSBuild itself does so only during a build."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from shaderlink.diagnostics import UsageError

MAX_VALUE_LENGTH = 2**16
_MAX_TOTAL_LENGTH = 2**25
_WELL_KNOWN_METADATA = (
    "identity", "fullpath", "rootdir", "filename", "extension", "relativedir", "directory", "recursivedir",
    "modifiedtime", "createdtime", "accessedtime", "definingprojectfullpath", "definingprojectdirectory",
    "definingprojectname", "definingprojectextension",
)  # fmt: skip
_WELL_KNOWN = re.compile(rf"%\((?:FxCompile\.)?({'|'.join(_WELL_KNOWN_METADATA)})\)", re.IGNORECASE)


class Item(NamedTuple):
    """One `FxCompile` item. A property that nothing sets stands in its text as `$(Name)`."""

    path: str
    metadata: dict[str, str]


class Template:
    """Text with names to fill in. Its length is known before it is built, so a limit can be checked first."""

    def __init__(self, text: str, reference: re.Pattern[str], values: Mapping[str, str]) -> None:
        """The one group of `reference` is a name, and `values` has the names in lower case."""
        self._pieces = reference.split(text)
        self._pieces[1::2] = [values.get(name.lower(), "") for name in self._pieces[1::2]]
        self.length = sum(map(len, self._pieces))

    def filled(self) -> str:
        return "".join(self._pieces)


class ItemFiller:
    """Fills in the items of one project, and limits the length of their text over all configurations together."""

    def __init__(self, file: str) -> None:
        self._file, self._total_length = file, 0

    def _refuse(self, what: str, limit: int) -> UsageError:
        return UsageError(f"{self._file}: error: {what} passes the limit of {limit:,} characters")

    def _template(self, name: str, text: str, well_known: Mapping[str, str]) -> Template:
        template = Template(text, _WELL_KNOWN, well_known)
        if template.length > MAX_VALUE_LENGTH:
            raise self._refuse(f"the {name} of {well_known['identity']}", MAX_VALUE_LENGTH)
        self._total_length += template.length
        if self._total_length > _MAX_TOTAL_LENGTH:
            raise self._refuse("the metadata of all its shaders and configurations", _MAX_TOTAL_LENGTH)
        return template

    def item(self, printed: Mapping[str, str]) -> Item:
        own = dict(printed)
        well_known = {name.lower(): own.pop(name) for name in printed if name.lower() in _WELL_KNOWN_METADATA}
        metadata = {name: self._template(name, text, well_known).filled() for name, text in own.items()}
        return Item(well_known["identity"], metadata)

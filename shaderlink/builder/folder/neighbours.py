"""The other configs that build into the same output folder, and the files that are theirs."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Collection

from shaderlink.builder.folder.ledger import Output
from shaderlink.builder.folder.output_folder import OutputFolder
from shaderlink.diagnostics import UsageError
from shaderlink.files import UNTRUSTED, absolute_path, relative_path


class Neighbours:
    """The outputs that other configs' ledgers claim. Make one only while the folder's lock is held."""

    def __init__(self, ours: OutputFolder) -> None:
        self._ours = ours
        self._claims: dict[str, list[tuple[OutputFolder, Output]]] = {}  # The keys are paths after `normcase`.
        state_folder, own_name = os.path.split(ours.state)
        names: list[str] = []
        with contextlib.suppress(OSError):
            names = os.listdir(state_folder)
        states = {name for name, extension in map(os.path.splitext, names) if extension in (".ledger", ".journal")}
        for name in sorted(states - {own_name}):
            theirs = OutputFolder(ours.location, os.path.join(state_folder, name))
            for output in (output for record in theirs.ledger.records.values() for output in record.outputs):
                self._claims.setdefault(os.path.normcase(output.path), []).append((theirs, output))

    @property
    def exist(self) -> bool:
        return bool(self._claims)

    def _config_of(self, folder: OutputFolder) -> str | None:
        """The path of the config that owns this ledger. None if the ledger names no config."""
        return absolute_path(os.path.join(folder.location, folder.ledger.owner)) if folder.ledger.owner else None

    def _is_abandoned(self, theirs: OutputFolder) -> bool:
        """Whether the other ledger's config is gone, or is our own config under another path."""
        config, own = self._config_of(theirs), self._config_of(self._ours)
        return config is not None and (
            not os.path.isfile(config) or os.path.realpath(config) == os.path.realpath(own or "")
        )

    def have(self, path: str) -> bool:
        """Whether another config that still exists has an intact output at this path."""
        claims = self._claims.get(os.path.normcase(path), ())
        return any(theirs.is_intact(output) and not self._is_abandoned(theirs) for theirs, output in claims)

    def take_over(self, planned: Collection[str]) -> list[str]:
        """Make the planned paths ours, and return warnings. Raises UsageError if another config still owns one."""
        contested = [claim for path, claims in self._claims.items() if path in planned for claim in claims]
        held = [
            (theirs, output)
            for theirs, output in contested
            if theirs.is_intact(output) and not self._is_abandoned(theirs)
        ]
        if refusals := [
            f"error: {self._ours.path(output.path)} belongs to {relative_path(config, '.')}, and this build would "
            "write it too. Rename one of the two; if that config no longer has it, build that first or delete the file"
            for theirs, output in held
            if (config := self._config_of(theirs))
        ]:
            raise UsageError("\n".join(refusals))
        losers = {theirs for theirs, output in contested if output.digest}
        for _, output in contested:
            output.digest, output.fingerprint = b"", UNTRUSTED
        for theirs in losers:
            theirs.ledger.is_dirty = True
            with contextlib.suppress(OSError):
                theirs.ledger.save()
        more = f" and {len(held) - 1} more" if held[1:] else ""
        return [f"took over {held[0][1].path}{more} from another build into {self._ours.location}"] if held else []

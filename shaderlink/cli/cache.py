"""`shaderlink cache`."""

from __future__ import annotations

import os
from argparse import Namespace
from collections.abc import Iterator

from shaderlink.cache import statistics
from shaderlink.cache.folder import FolderStore
from shaderlink.cache.location import default_folder
from shaderlink.cli.arguments import settings_in
from shaderlink.cli.status import DONE
from shaderlink.compilers.limit import HIGHEST_LEVEL
from shaderlink.config.settings import resolve_settings
from shaderlink.diagnostics import for_log
from shaderlink.job import Settings

_MAX_CAUSES_SHOWN = 5


def _mebibytes(size: int) -> str:
    return f"{size / 2**20:,.1f} MiB"


def _lines_about(counts: statistics.Counts) -> Iterator[str]:
    def named(start: str) -> list[tuple[str, float]]:
        return [(name.removeprefix(start), count) for name, count in counts.items() if name.startswith(start)]

    hits = dict.fromkeys(map(str, range(1, HIGHEST_LEVEL + 1)), 0.0) | dict(named(statistics.HITS))
    by_level = ", ".join(f"{count:.0f} at level {level}" for level, count in hits.items())
    yield f"hits     {sum(hits.values()):.0f}: {by_level}"
    yield f"compiles {counts[statistics.COMPILES]:.0f}, in {counts[statistics.COMPILE_SECONDS]:.1f} s"
    yield f"saved    {counts[statistics.SECONDS_SAVED]:.1f} s of compiling"
    if avoidable := counts[statistics.SECONDS_AVOIDABLE]:
        yield f"level 4  would have spared {avoidable:.1f} s more"
    yield f"audits   {counts[statistics.AUDITS]:.0f}, in {counts[statistics.AUDIT_SECONDS]:.1f} s"
    for cause, count in named(statistics.HELD)[:_MAX_CAUSES_SHOWN]:
        yield f"limit    {count:.0f} held to level {cause}"
    for cause, count in named(statistics.NOT_SERVED)[:_MAX_CAUSES_SHOWN]:
        yield f"passed   {count:.0f} from the stand-in to the real library: {cause}"


def cache(arguments: Namespace) -> int:
    settings = resolve_settings(Settings(), settings_in(arguments))
    store = FolderStore(settings.cache_dir or default_folder())
    if arguments.action != "stats" and os.path.isdir(store.folder):
        removed = store.prune(settings.cache_size) if arguments.action == "prune" else store.clear()
        print(f"removed  {len(removed)} entries, {_mebibytes(sum(each.size for each in removed))}")
    if arguments.action == "clear":
        statistics.clear_statistics(store.folder)
    entries = store.entries()
    size = sum(each.size for each in entries)
    print(f"folder   {store.folder}\nentries  {len(entries)}")
    print(f"size     {_mebibytes(size)} of {_mebibytes(settings.cache_size)}")
    if arguments.action == "stats":
        print(for_log("\n".join(_lines_about(statistics.read_statistics(store.folder)))))
    return DONE

"""Finds the files that a job may read, without a preprocessor. The list may have files that it never reads."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Iterable

from shaderlink.compilers.arguments import parse
from shaderlink.hlsl.source.messages import clean_path
from shaderlink.job import Job
from shaderlink.sources.disk import DiskFiles


class Mentions:
    """Follows every include and import, active or not, and every macro that names a file."""

    def __init__(self, is_generated: Callable[[str], bool] = lambda _: False) -> None:
        self._is_generated = is_generated
        self._by_file: dict[tuple[str, tuple[str, ...]], list[str]] = {}

    def _existing(self, names: Iterable[str], folders: Iterable[str], sources: DiskFiles) -> list[str]:
        # `normpath` turns `a/../b` into `b`. Otherwise a cycle of includes would give ever longer paths.
        paths = (posixpath.normpath(clean_path(posixpath.join(folder, name))) for folder in folders for name in names)
        return [path for path in paths if self._is_generated(path) or sources.look(path).text]

    def reachable_from(self, job: Job, sources: DiskFiles) -> set[str]:
        arguments, folders = parse(job.profile, job.args), (posixpath.dirname(job.source), *job.include_dirs)
        defined = [value[1:-1] for _, value in (*job.defines, *arguments.defines) if value.startswith(('"', "<"))]
        pending = [job.source, *self._existing(defined, folders, sources)]
        seen = {*pending, *arguments.files_read}
        while pending:
            path = pending.pop()
            # A generated file may not be built yet, so what it mentions is not remembered.
            if (path, folders) not in self._by_file or self._is_generated(path):
                text = sources.look(path).text
                self._by_file[path, folders] = self._existing(
                    text.mentioned_files if text else (), {posixpath.dirname(path), *folders}, sources
                )
            new = set(self._by_file[path, folders]) - seen
            seen |= new
            pending += new
        return seen

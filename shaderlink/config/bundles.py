"""Makes the units whose files hold many shaders: blobs, and the files of users' writers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from msgspec import structs

from shaderlink.config import naming
from shaderlink.config.family import Family
from shaderlink.config.options import UserWriter
from shaderlink.job import Bundle, Job, Link


def _bundles_of(family: Family) -> Iterator[Bundle]:
    base, options = family.base, family.options

    def path(ending: str) -> str:
        return naming.within_name_limit(base.stem, len(ending.encode())) + ending

    for output in options.outputs or ():
        if output == "blob":
            yield Bundle(path(options.blob_extension or ".bin"), "blob", (), base.variant)
        elif output == "blob-header":
            ending = options.header_extension or f"{options.blob_extension or base.extension}.h"
            yield Bundle(path(ending), "blob-header", (), base.variant, base.header_variable or base.shadermake_array)
        elif isinstance(output, UserWriter):
            stem = naming.within_name_limit(base.stem, max(len(each.encode()) for each in output.suffixes))
            yield Bundle(stem, "writer", (), base.variant, base.name, output.spec, output.suffixes)


def make_bundles(built: Sequence[tuple[Family, Sequence[Job | Link]]], claims: naming.OutputClaims) -> list[Bundle]:
    """The blobs and the files of users' writers. Entries with the same `output` share one, as ShaderMake's lines do."""
    bundles: dict[str, tuple[Bundle, list[str]]] = {}
    for family, shaders in built:
        if not shaders:
            continue
        for bundle in _bundles_of(family):
            if bundle.id not in bundles or bundles[bundle.id][0].writer != bundle.writer:
                for path in bundle.outputs.values():
                    claims.claim(path, family.key, bundle.variant)
            bundles.setdefault(bundle.id, (bundle, []))[1].extend(each.id for each in shaders)
    return [structs.replace(bundle, members=tuple(members)) for bundle, members in bundles.values()]

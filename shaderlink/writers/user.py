"""Runs a user's writer, which makes its own files of all the permutations of one shader."""

from __future__ import annotations

import contextlib
import dataclasses
import io
from collections.abc import Mapping

import msgspec

from shaderlink import plugins
from shaderlink.diagnostics import BuildError, UsageError
from shaderlink.job import Artifact
from shaderlink.linker.requests import Derived
from shaderlink.writers import Permutation
from shaderlink.writers.base import RunWriter


def find_writer(reference: str, folder: str) -> plugins.Loaded:
    loaded = plugins.load(reference, folder, "writer", "write")
    if not dataclasses.is_dataclass(loaded.user_class):
        raise UsageError(
            f"'{reference}' is not a writer: a writer is a dataclass with a method write(self, name, permutations)"
        )
    return loaded


def run_writer(request: RunWriter, root: str) -> Derived:
    spec, folder = request.spec, f"{root}/{request.spec.folder}"
    with plugins.working_in(folder):
        loaded = find_writer(spec.name, folder)
    if loaded.code_digest != spec.code_digest:
        raise BuildError(f"error: writer '{spec.name}': its code was edited during the build; build again")
    permutations = [Permutation(dict(defines), *rest) for defines, *rest in request.permutations]  # type: ignore[arg-type]
    try:
        with contextlib.redirect_stdout(io.StringIO()) as printed, plugins.working_in(folder), loaded.in_use():
            files = msgspec.json.decode(spec.options, type=loaded.user_class).write(request.name, permutations)
    except (Exception, SystemExit) as error:
        raise BuildError(f"error: writer '{spec.name}' raised {plugins.describe_exception(error)}") from None
    is_sound = isinstance(files, Mapping) and files.keys() == set(request.suffixes)
    if not (is_sound and all(isinstance(each, bytes | str) for each in files.values())):
        wanted = ", ".join(request.suffixes)
        raise BuildError(f"error: writer '{spec.name}' must return a dict with text or bytes for each of {wanted}")
    encoded = {suffix: data.encode() if isinstance(data, str) else data for suffix, data in files.items()}
    extras = tuple((suffix, encoded[suffix]) for suffix in request.suffixes)
    return Derived(Artifact(extras=extras), printed.getvalue().rstrip("\n"))

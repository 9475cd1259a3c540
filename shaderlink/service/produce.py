"""The way of one shader, link or bundle, from its description to the bytes of its files."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field

from msgspec import structs

from shaderlink.job import Artifact, Bundle, Link, Shader, Unit
from shaderlink.linker.requests import LinkLibraries
from shaderlink.service.routes import ROUTES, run_pipeline
from shaderlink.service.steps import Steps
from shaderlink.writers import bundles
from shaderlink.writers.base import Write
from shaderlink.writers.table import WRITERS

Members = Sequence[tuple[Shader, Artifact]]


@dataclass
class Product:
    """The result of a unit: its binary, and its files by path."""

    binary: bytes
    files: dict[str, bytes]
    reflection: bytes = b""  # What was stripped from a library, which a link needs.
    member_digest: bytes = field(init=False)

    def __post_init__(self) -> None:
        self.member_digest = hashlib.sha256(self.binary + self.reflection).digest()

    @property
    def as_member(self) -> Artifact:
        """What a link or a bundle takes from it."""
        return Artifact(self.binary, reflection=self.reflection)

    def digest_of(self, path: str) -> bytes:
        """The SHA-256 of one of its files. Most often that is the binary, which has been hashed already."""
        is_known = self.files[path] is self.binary and not self.reflection
        return self.member_digest if is_known else hashlib.sha256(self.files[path]).digest()


def _link(link: Link, members: Members, steps: Steps) -> Artifact:
    built = {shader.id: artifact for shader, artifact in members}
    libraries = tuple(
        (each.name, built[each.unit] if each.unit else Artifact(steps.read(each.file).data)) for each in link.inputs
    )
    request = LinkLibraries(libraries, link.profile, link.entry, link.args, link.allow_unresolved)
    return run_pipeline(link, steps.derive(request, gives_the_shader=True), None, steps)


def _write(shader: Shader, form: str, artifact: Artifact, steps: Steps) -> bytes:
    if (writer := WRITERS[form]).tools:
        return steps.derive(Write(form, structs.replace(artifact, pdb=b"", exports=()))).binary
    data, warning = writer.write(shader.array_name, artifact, {})
    steps.warn(warning)
    return data


def produce(unit: Unit, members: Members, steps: Steps) -> Product:
    if isinstance(unit, Bundle):
        binaries = [(shader, artifact.binary) for shader, artifact in members]
        binary = bundles.pack(binaries) if unit.kind == "pack" else bundles.shadermake_blob(binaries)
        return Product(binary, {unit.path: binary})
    artifact = _link(unit, members, steps) if isinstance(unit, Link) else ROUTES[unit.language].make(unit, steps)
    files = {path: _write(unit, form, artifact, steps) for form, path in unit.outputs.items()}
    return Product(artifact.binary, files, artifact.reflection if unit.profile.startswith("lib_") else b"")

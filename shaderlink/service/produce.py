"""Takes one shader, link or bundle from its description to the bytes of its files."""

from __future__ import annotations

import hashlib
import posixpath
from dataclasses import dataclass, field

from shaderlink.compilers.arguments import parse
from shaderlink.dxil.container import debug_name, read_parts
from shaderlink.job import Artifact, Bundle, Job, Link, Profile, Shader, Unit
from shaderlink.linker.requests import LinkLibraries
from shaderlink.service.bundles import files_of_bundle
from shaderlink.service.figures import check_budget
from shaderlink.service.formats import Members, write_format
from shaderlink.service.routes import make_job, run_pipeline
from shaderlink.service.steps import Steps


@dataclass
class Product:
    """The result of a unit: its binary, and its files by path."""

    binary: bytes
    files: dict[str, bytes]
    reflection: bytes = b""  # The reflection that was stripped from the binary, if a link or a writer needs it.
    # The PDBs that are named after the shader's hash, so that only the compile tells their names. Several shaders may
    # share one, so none owns it, and it is never deleted.
    shared_files: dict[str, bytes] = field(default_factory=dict)
    member_digest: bytes = field(init=False)

    def __post_init__(self) -> None:
        self.member_digest = hashlib.sha256(self.binary + self.reflection).digest()

    @property
    def as_member(self) -> Artifact:
        """The part of this product that a link or a bundle takes as its input."""
        return Artifact(self.binary, reflection=self.reflection)

    def digest_of(self, path: str) -> bytes:
        """The SHA-256 of one of the files. Most often that file is the binary, which has been hashed already."""
        is_known = self.files[path] is self.binary and not self.reflection
        return self.member_digest if is_known else hashlib.sha256(self.files[path]).digest()


def _link(link: Link, members: Members, steps: Steps) -> Artifact:
    built = {shader.id: artifact for shader, artifact in members}
    libraries = tuple(
        (each.name, built[each.unit] if each.unit else Artifact(steps.read(each.file).data)) for each in link.inputs
    )
    request = LinkLibraries(libraries, link.profile, link.entry, link.args, link.allow_unresolved)
    return run_pipeline(link, steps.derive(request, gives_the_shader=True), None, steps)


def _pdb_by_hash(shader: Shader, artifact: Artifact) -> dict[str, bytes]:
    """With `-Fd FOLDER/` a PDB is named after the shader's hash."""
    if not artifact.pdb or "pdb" in shader.formats:
        return {}
    folders = parse(shader.profile, shader.args).values("Fd")
    name = posixpath.basename(debug_name(read_parts(artifact.binary)) or "") if folders else ""
    return {posixpath.join(posixpath.dirname(shader.stem), folders[-1], name): artifact.pdb} if name else {}


def make(shader: Job | Link, members: Members, steps: Steps) -> Artifact:
    return _link(shader, members, steps) if isinstance(shader, Link) else make_job(shader, steps)


def produce(unit: Unit, members: Members, steps: Steps) -> Product:
    if isinstance(unit, Bundle):
        files = files_of_bundle(unit, members, steps)
        return Product(b"".join(files.values()), files)
    check_budget(unit, artifact := make(unit, members, steps), steps)
    files = {path: write_format(unit, form, artifact, steps) for form, path in unit.outputs.items()}
    reflection = artifact.reflection if unit.keeps_reflection or Profile(unit.profile).is_library else b""
    return Product(artifact.binary, files, reflection, _pdb_by_hash(unit, artifact))

"""What one stage gives to the next, or takes from the one before, in one form for all targets."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

# The system values that a pixel shader gets from the rasterizer, even if no stage writes them.
_GENERATED = (
    "SV_ISFRONTFACE",
    "SV_SAMPLEINDEX",
    "SV_COVERAGE",
    "SV_INNERCOVERAGE",
    "SV_BARYCENTRICS",
    "SV_SHADINGRATE",
)


class Finding(NamedTuple):
    """One way in which two stages do not fit."""

    text: str
    is_error: bool = True


class Varying(NamedTuple):
    """One input or output."""

    name: str  # Its semantic with the index, such as `TexCoord0`.
    scalar: str
    width: int = 1
    rows: int = 1
    place: int | None = None  # Its register or its location. A built-in has none, nor has what is joined by name.
    column: int = 0
    rate: str = ""  # `patch` or `primitive`, unless there is a value for each vertex.
    is_built_in: bool = False
    used: int = 15  # In Direct3D, a mask of the register's components that are written or read.
    stream: int = 0
    qualifiers: str = ""  # In GLSL, those that both stages must have.

    @property
    def key(self) -> str:
        return self.name.upper()

    @property
    def semantic(self) -> str:
        return self.key.rstrip("0123456789")

    @property
    def type(self) -> str:
        return f"{self.scalar}{self.width if self.width > 1 else ''}{f'[{self.rows}]' if self.rows > 1 else ''}"


class Interface(NamedTuple):
    """The inputs or the outputs of a shader. What it does not state is empty or 0."""

    stage: str  # Such as `vs`.
    varyings: tuple[Varying, ...]
    domain: str = ""
    control_points: int = 0
    primitive: str = ""  # What the tessellator makes, or what a geometry shader takes.
    payload_size: int = 0
    allows_wider_outputs: bool = False  # The shader needs Vulkan 1.3, in which every device has `maintenance4`.


def _is_generated(varying: Varying, outputs: Interface, inputs: Interface) -> bool:
    """Whether an input has a value even though the stage before does not write it."""
    semantic = varying.semantic
    if semantic == "SV_PRIMITIVEID":
        return outputs.stage not in ("gs", "ms")
    return inputs.stage == "ps" and semantic in _GENERATED


def of_missing(read: Varying, outputs: Interface, inputs: Interface) -> Iterator[Finding]:
    if not _is_generated(read, outputs, inputs):
        yield Finding(f"{read.name} is among the inputs, but not among the outputs")


def of_other_type(written: Varying, read: Varying) -> Finding:
    origin = "" if written.key == read.key else f" by {written.name}"
    return Finding(f"{read.name} is read as {read.type}, but written as {written.type}{origin}")


def common_findings(outputs: Interface, inputs: Interface) -> Iterator[Finding]:
    """What is wrong in every API."""
    if inputs.stage == "ps" and not any(each.key == "SV_POSITION0" for each in outputs.varyings):
        yield Finding("SV_Position is not among the outputs, and the rasterizer needs it")
    if inputs.stage == "ds" and outputs.domain and inputs.domain and outputs.domain != inputs.domain:
        yield Finding(f"the hull shader has the domain '{outputs.domain}', and the domain shader '{inputs.domain}'")


def listing(varyings: Sequence[Varying], noun: str) -> list[str]:
    """A signature as the lines of a message. `noun` is `register` or `location`."""
    lines, widest = [], max((len(each.name) for each in varyings), default=0)
    for each in varyings:
        notes = [
            "" if each.place is None else f"{noun} {each.place}.{'xyzw'[each.column :][: each.width]}",
            each.rate and f"per {each.rate}",
            f"stream {each.stream}" if each.stream else "",
            each.qualifiers,
        ]
        lines.append(f"    {each.name:{widest}}  {each.type:12} {', '.join(filter(None, notes))}".rstrip())
    return lines or ["    none"]

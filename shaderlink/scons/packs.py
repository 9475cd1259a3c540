"""What `env.ShaderPack` builds of a config: the pack, the checks of its programs, and the PDBs of its shaders."""

from __future__ import annotations

from collections.abc import Iterable

from msgspec import structs

from shaderlink.diagnostics import first_few
from shaderlink.job import Bundle, Job, Link, Plan, Unit


def _as_member(shader: Job | Link) -> Job | Link:
    """Drop all of a shader's own outputs but its PDB, since only this very compile gives a PDB that matches."""
    kept = {form: suffix for form, suffix in zip(shader.formats, shader.suffixes, strict=True) if form == "pdb"}
    return structs.replace(shader, formats=tuple(kept), suffixes=tuple(kept.values()))


def _left_out(units: Iterable[Unit]) -> list[str]:
    """The names of the outputs that ShaderPack does not write, such as headers.

    Other targets read such files, so they need nodes of their own, which only `env.Shaders` declares.
    """
    names: list[str] = []
    for unit in units:
        if not isinstance(unit, Bundle):
            names += (form for form in unit.formats if form not in ("binary", "pdb"))
        elif unit.kind not in ("pack", "program"):
            names.append(unit.writer.name if unit.writer else unit.kind)
    return names


def as_one_pack(plan: Plan, name: str, *, has_other_builder: bool) -> Plan:
    """`has_other_builder` says that `env.Shaders` writes the config's outputs too."""
    members = [_as_member(each) for each in plan.units if not isinstance(each, Bundle)]
    warnings = plan.warnings
    if not has_other_builder and (names := _left_out(plan.units)):
        listed = first_few(f"'{each}'" for each in names)
        warnings += (f"ShaderPack writes only {name} and PDBs; call Shaders for the config's outputs {listed}",)
    pack = Bundle(name, "pack", tuple(each.id for each in members))
    programs = [each for each in plan.units if isinstance(each, Bundle) and each.kind == "program"]
    return structs.replace(plan, units=(*members, *programs, pack), warnings=warnings)


def files_of(units: Iterable[Unit]) -> list[str]:
    return [path for unit in units for path in unit.outputs.values()]

"""The interfaces of SPIR-V and of the languages that are translated from it.

Vulkan joins an output and an input of the same location, component and type (Vulkan specification, "Interface
Matching"). In MSL each location becomes a member `[[user(locnN)]]`, and Metal joins those of one name and one type.
OpenGL joins by location where the text has one, and otherwise by name (OpenGL 4.6, 7.4.1).

All of them would accept two values of one type that have changed places, and would draw nonsense. So it is also an
error if a semantic is written to one location and read from another.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from shaderlink.ir.layouts import Json
from shaderlink.writers.programs.interface import Finding, Interface, Varying, of_missing, of_other_type
from shaderlink.writers.reflected import Reflected
from shaderlink.writers.spirv.signatures import split_semantic

_SPIRV_OF_VULKAN_1_3 = 6  # The minor version, which is the sixth byte of a module.
_FIRST_GLSL_WITH_FREE_SAMPLING, _FIRST_GLSL_WITH_FREE_INTERPOLATION = 430, 440
_PASSED_TO_PIXELS = ("SV_PRIMITIVEID", "SV_CLIPDISTANCE", "SV_CULLDISTANCE")
_GLSL_DECLARATION = re.compile(
    r"^(?:layout\((?P<layout>[^)]*)\) )?(?P<block>(?:in|out) Block_\w+ \{ )?(?:layout\([^)]*\) )?"
    r"(?P<qualifiers>(?:\w+ )*?)(?P<way>in|out|varying) (?:(?:low|medium|high)p )?(?P<type>\w+) "
    r"(?:varying|input|control|patch)_(?P<name>\w+)(?P<lengths>(?:\[\d*\])*);",
    re.MULTILINE,
)


def _of_element(element: Json, rate: str) -> Varying:
    # Minimum precision is only a hint in SPIR-V, which the two stages need not share.
    declared = element["type"]
    if "member_types" in element:  # A struct's name plays no part.
        declared = f"{{{', '.join(element['member_types'])}}}"
    scalar, width = re.fullmatch(r"(.*?)([2-4]?)", declared.replace("min16", "")).groups()  # type: ignore[union-attr]
    return Varying(
        f"{element['semantic']}{element['index']}" if element["semantic"] else f"location {element['register']}",
        scalar,
        int(width or 1),
        element["rows"],
        element["register"],
        element["column"] or 0,
        "primitive" if element.get("per_primitive") else rate,
        is_built_in=element["register"] is None,
    )


def _rows(varying: Varying) -> list[Varying]:
    """In MSL, an array or a matrix becomes one member for each of its locations."""
    if varying.place is None:
        return [varying]
    name, index = split_semantic(varying.name)
    return [
        varying._replace(name=f"{name}{index + row}", rows=1, place=varying.place + row) for row in range(varying.rows)
    ]


def _spelled_out(name: str, text: str) -> str:
    """A type of GLSL. Two structs are one type if their members have the same types and names."""
    if struct := re.search(rf"^struct {name}\n\{{(.*?)^\}}", text, re.MULTILINE | re.DOTALL):
        members = re.findall(r"(\w+) (\S+);", struct[1])
        return f"{{{', '.join(f'{_spelled_out(kind, text)} {member}' for kind, member in members)}}}"
    return name


def _in_glsl(text: str, target: str, stage: str, *, is_output: bool) -> Iterator[Varying]:
    """A driver sees only the text, whose names, blocks and locations depend on the version."""
    version = int(text.split()[1])
    compared = ["flat", "noperspective"] if version < _FIRST_GLSL_WITH_FREE_INTERPOLATION else []
    if target == "glsl" and version < _FIRST_GLSL_WITH_FREE_SAMPLING:
        compared += ["centroid", "sample"]
    has_vertices = stage in (("hs", "ms") if is_output else ("hs", "ds", "gs"))
    for match in _GLSL_DECLARATION.finditer(text):
        if (stage == "vs" if match["way"] == "varying" else match["way"] == "out") != is_output:
            continue
        qualifiers, lengths = match["qualifiers"].split(), re.findall(r"\[\d*\]", match["lengths"])
        if (has_vertices and "patch" not in qualifiers and not match["block"]) or "pervertexEXT" in qualifiers:
            del lengths[:1]
        layout = dict(re.findall(r"(\w+) = (\d+)", match["layout"] or ""))
        shared = [each for each in qualifiers if each in compared]
        if match["block"]:
            shared.append("in a block")
        yield Varying(
            match["name"],
            _spelled_out(match["type"], text) + "".join(lengths),
            place=int(layout["location"]) if "location" in layout else None,
            column=int(layout.get("component", 0)),
            rate="patch" if "patch" in qualifiers else "primitive" if "perprimitiveEXT" in qualifiers else "",
            qualifiers=" ".join(shared),
        )


def interface_of(compiled: Reflected, stage: str, *, is_output: bool) -> Interface:
    entry, target = compiled.entries[0], compiled.shader.target
    varyings = [_of_element(each, "") for each in entry["outputs" if is_output else "inputs"]]
    if stage in (("hs", "ms") if is_output else ("ds",)):
        varyings += (_of_element(each, "primitive" if stage == "ms" else "patch") for each in entry["patch_constants"])
    if target in ("glsl", "essl"):
        declared = _in_glsl(compiled.binary.decode(errors="replace"), target, stage, is_output=is_output)
        varyings = [*(each for each in varyings if each.is_built_in), *declared]
    elif target == "msl":
        varyings = [row for each in varyings for row in _rows(each)]
    return Interface(
        stage,
        tuple(varyings),
        entry.get("domain", ""),
        entry.get("control_points", 0),
        entry.get("primitive", ""),
        entry.get("payload_size", 0),
        target == "spirv" and compiled.binary[5] >= _SPIRV_OF_VULKAN_1_3,
    )


def _place(varying: Varying) -> str:
    if varying.place is None:
        return "no location"
    return f"location {varying.place}" + (f", component {varying.column}" if varying.column else "")


def _of_built_in(read: Varying, outputs: Interface, inputs: Interface) -> Iterator[Finding]:
    """Most of a pixel shader's built-ins have a value anyway, and the factors of the tessellator always exist."""
    if read.rate or (inputs.stage == "ps" and read.semantic not in _PASSED_TO_PIXELS):
        return
    written = next((each for each in outputs.varyings if each.is_built_in and each.key == read.key), None)
    if written is None:
        yield from of_missing(read, outputs, inputs)
    elif read.width > written.width:
        yield of_other_type(written, read)


def _of_pair(written: Varying, read: Varying, target: str, inputs: Interface) -> Iterator[Finding]:
    if written.type != read.type:
        is_wider = written.scalar == read.scalar and written.rows == read.rows == 1 and written.width > read.width > 1
        if not (is_wider and target == "spirv"):
            yield of_other_type(written, read)
        elif not inputs.allows_wider_outputs:
            yield Finding(f"{of_other_type(written, read).text}, which needs Vulkan's feature maintenance4", False)
    elif (written.rate, read.rate) == ("primitive", ""):
        # HLSL has no word for this, so DXC cannot know it when it compiles the pixel shader.
        yield Finding(f"{read.name} is written per primitive, so its input needs [[vk::ext_decorate(5271)]]", False)
    elif written.rate != read.rate:
        yield Finding(f"{read.name} is read per {read.rate or 'vertex'}, but written per {written.rate or 'vertex'}")
    elif written.qualifiers != read.qualifiers:
        ours, theirs = (f"'{each.qualifiers}'" if each.qualifiers else "no qualifier" for each in (read, written))
        yield Finding(f"{read.name} is read with {ours}, but written with {theirs}")


def findings(outputs: Interface, inputs: Interface, target: str) -> Iterator[Finding]:
    by_name = {(each.key, each.rate == "patch"): each for each in outputs.varyings if not each.is_built_in}
    by_place = {(each.place, each.column): each for each in outputs.varyings if each.place is not None}
    for read in inputs.varyings:
        if read.is_built_in:
            yield from _of_built_in(read, outputs, inputs)
            continue
        namesake = by_name.get((read.key, read.rate == "patch"))
        written = namesake if read.place is None else by_place.get((read.place, read.column))
        if written and written.key == read.key:  # DXC lets several values with locations have one semantic.
            namesake = written
        if namesake and (namesake.place, namesake.column) != (read.place, read.column):
            yield Finding(f"{read.name} is read from {_place(read)}, but written to {_place(namesake)}")
        elif written is None:
            yield from of_missing(read, outputs, inputs)
        else:
            yield from _of_pair(written, read, target, inputs)
    if inputs.stage == "ds" and inputs.control_points > outputs.control_points:
        yield Finding(f"{inputs.control_points} control points are read, but {outputs.control_points} are written")
    if inputs.stage == "ms" and inputs.payload_size > outputs.payload_size:
        yield Finding(f"a payload of {inputs.payload_size} bytes is read, but one of {outputs.payload_size} is written")

"""Links libraries with DXC's linker, explains failures in HLSL names, and restores what the linker silently drops."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.dxc.compile import stripped_reflection, validate_and_sign
from shaderlink.compilers.dxc.library import Dxc
from shaderlink.diagnostics import BuildError, did_you_mean
from shaderlink.dxil.container import read_parts, write_parts
from shaderlink.dxil.subobjects import Subobject
from shaderlink.ir import Symbol, entry_points, imports
from shaderlink.ir import dx_metadata as dx
from shaderlink.ir.graft import restore_bit_fields
from shaderlink.ir.names import display_name
from shaderlink.ir.reflection import binding_of, describe, profile_of
from shaderlink.ir.tokens import unescape
from shaderlink.job import Artifact, Profile
from shaderlink.linker.conflicts import Used, conflicts
from shaderlink.linker.program import Program, assemble
from shaderlink.linker.requests import Derived, LinkLibraries

_SMALL_PAYLOAD = re.compile(r"amplification shader .* payload size 8 is greater than declared size of [0-7] bytes")
_PAYLOAD_NOTE = (
    "\nnote: the fault is in DXC's linker, which leaves the validator to take every payload for 8 bytes; "
    "pad the payload to 8 bytes, or compile this shader without a link"
)


class _Library:
    """One input of a link, opened."""

    def __init__(self, dxc: Dxc, name: str, artifact: Artifact) -> None:
        self.name = name
        try:
            self.program = Program(dxc, artifact)
            self.module = self.program.module()
        except BuildError as error:
            raise BuildError(f"cannot link '{name}': {error}") from None
        if not (profile := Profile(profile_of(self.module))).is_library:
            raise BuildError(f"cannot link '{name}': it is a {profile} shader, not a library")


_Definitions = dict[str, tuple[_Library, Symbol]]


def _fail_if_any(problems: list[str]) -> None:
    if problems:
        raise BuildError("\n".join(f"error: {problem}" for problem in dict.fromkeys(problems)))


def _definitions(libraries: list[_Library]) -> _Definitions:
    definitions: _Definitions = {}
    problems = []
    for library in libraries:
        for function in library.module.functions:
            if (
                function.is_visible
                and (first := definitions.setdefault(function.name, (library, function))[0]) is not library
            ):
                problems.append(
                    f"'{display_name(function.name)}' is defined in both '{first.name}' and '{library.name}'; "
                    "internalize it in one of them, or rename it"
                )
    _fail_if_any(problems)
    return definitions


def _roots(
    libraries: list[_Library], definitions: _Definitions, request: LinkLibraries
) -> list[tuple[_Library, Symbol]]:
    if Profile(request.profile).is_library:
        return list(definitions.values())
    entries = {each.name: (library, each) for library in libraries for each in entry_points(library.module)}
    if request.entry not in entries:
        names = ", ".join(f"'{library.name}'" for library in libraries)
        hint = did_you_mean(request.entry, entries) or '; it needs a [shader("...")] attribute'
        raise BuildError(f"there is no entry point '{request.entry}' in {names}{hint}")
    return [entries[request.entry]]


def _reached(libraries: list[_Library], definitions: _Definitions, request: LinkLibraries) -> set[Symbol]:
    """The symbols that end up in the linked result. Raises BuildError if one of them is an unresolved function."""
    imported = {function for library in libraries for function in imports(library.module)}
    pending = _roots(libraries, definitions, request)
    seen, problems = {symbol for _, symbol in pending}, []
    while pending:
        library, user = pending.pop()
        for name in user.symbols():
            owner, symbol = library, library.module.symbols[name]
            if symbol in imported and name in definitions:
                owner, symbol = definitions[name]
            elif symbol in imported and not any(
                fnmatchcase(display_name(name), each) for each in request.allow_unresolved
            ):
                problems.append(_unresolved(display_name(name), display_name(user.name), library, libraries))
            if symbol not in seen:
                seen.add(symbol)
                pending.append((owner, symbol))
    _fail_if_any(problems)
    return seen


def _unresolved(name: str, caller: str, library: _Library, libraries: list[_Library]) -> str:
    defined = {
        display_name(each.name): (other, each)
        for other in libraries
        for each in other.module.functions
        if each.is_definition
    }
    hint = did_you_mean(name, defined)
    if name in defined:
        other, function = defined[name]
        hint = f"; the one in '{other.name}' " + ("has other parameter types" if function.is_visible else "is internal")
    return f"unresolved function '{name}', which '{caller}' in '{library.name}' calls, is exported by no input{hint}"


def _check_bindings(libraries: list[_Library], linked: Program | None) -> None:
    """Fail if a resource has two registers. DXC's linker merges resources by name, and silently keeps one register.

    Only the resources that `linked` uses matter. If the link failed, `linked` is None, and any resource may be why.
    """
    declared: dict[str, dict[str, str]] = {}
    for library in libraries:
        for resource in describe(library.module)["resources"]:
            if resource["register"] is not None:
                declared.setdefault(resource["name"], {})[f"'{library.name}'"] = binding_of(resource)
    if linked:
        used = {each["name"]: binding_of(each) for each in describe(linked.reflection)["resources"]}
        declared = {
            name: places if used[name] in places.values() else places | {"the result": used[name]}
            for name, places in declared.items()
            if name in used
        }
    _fail_if_any(
        [
            f"the resource '{name}' has two registers: "
            + " and ".join(f"{at} in {where}" for where, at in places.items())
            for name, places in declared.items()
            if len(set(places.values())) > 1
        ]
    )


def _subobjects(libraries: list[_Library]) -> list[Subobject]:
    by_name: dict[object, tuple[Subobject, str]] = {}
    for library in libraries:
        for subobject in library.program.subobjects:
            first, owner = by_name.setdefault(subobject[0], (subobject, library.name))
            if first != subobject:
                raise BuildError(f"the subobject '{subobject[0]!s}' differs between '{owner}' and '{library.name}'")
    return [subobject for subobject, _ in by_name.values()]


def _root_signature(library: _Library, entry_name: str) -> bytes | None:
    reflection = library.program.reflection
    for entry in dx.entries(reflection):
        if entry.name == entry_name and (node := entry.properties.get(dx.ROOT_SIGNATURE)):
            return unescape(reflection.operands(node)[0])
    return None


def link(dxc: Dxc, request: LinkLibraries) -> Derived:
    if not dxc.can_link():
        raise BuildError("this DXC has no linker; use a newer one")
    libraries = [_Library(dxc, name, artifact) for name, artifact in request.libraries]
    definitions = _definitions(libraries)
    reached = _reached(libraries, definitions, request)
    arguments = parse(request.profile, request.args)
    leading = libraries[0] if arguments.profile.is_library else definitions[request.entry][0]
    used = {
        each.name: Used(each.module, each.program.reflection, reached.intersection(each.module.symbols.values()))
        for each in libraries
    }
    _fail_if_any(conflicts(used, leading.name))
    inputs = {library.name: library.program.for_linking() for library in libraries}
    result = dxc.link(inputs, "" if arguments.profile.is_library else request.entry, request.profile, request.args)
    if not result.ok:
        _check_bindings(libraries, None)
        raise BuildError(result.messages + (_PAYLOAD_NOTE if _SMALL_PAYLOAD.search(result.messages) else ""))
    artifact = Artifact(result.output, reflection=stripped_reflection(result))
    linked = Program(dxc, artifact)
    _check_bindings(libraries, linked)

    restored_reflection = b""
    if restore_bit_fields(linked.reflection, (each.program.reflection for each in libraries)):
        restored_reflection = assemble(dxc, str(linked.reflection))["STAT"]

    if arguments.profile.is_library:
        linked.subobjects = _subobjects(libraries)
        if linked.subobjects:
            debug_module = linked.debug_module()
            artifact = linked.rebuild(
                str(linked.module()), str(debug_module) if debug_module else None, validate=arguments.is_validated
            )
        # If the result is linked again, DXC's linker compares its VERS part, which has the compiler's version.
        restored = {"VERS": libraries[0].program.parts.get("VERS")}
    else:
        restored = {} if arguments.has("Qstrip_rootsignature") else {"RTS0": _root_signature(leading, request.entry)}
    parts, binary = read_parts(artifact.binary), artifact.binary
    if missing := {name: part for name, part in restored.items() if part and name not in parts}:
        binary = write_parts(parts | missing)
    binary = validate_and_sign(dxc, binary) if arguments.is_validated else binary
    return Derived(Artifact(binary, reflection=restored_reflection or artifact.reflection), result.messages)

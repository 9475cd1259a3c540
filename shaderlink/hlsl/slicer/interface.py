"""Finds the unreached declarations that belong to the interface of a library or of SPIR-V.

Cache level 4 keeps these in a slice, and leaves out the other functions and data. Declarations are given by their
*place*, which is their index in `Scope.entries`.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from shaderlink.hlsl.slicer.forms import GLOBALS, Form
from shaderlink.hlsl.slicer.parts import Rules
from shaderlink.hlsl.slicer.reach import Reach
from shaderlink.hlsl.slicer.scope import Scope

_WITHOUT_A_BINDING = frozenset(
    ["vk::push_constant", "vk::constant_id", "vk::shader_record_ext", "vk::shader_record_nv"]
)
# Code with one of these names has a counter or a heap, for which DXC declares a resource of its own.
_WITH_A_HIDDEN_RESOURCE = frozenset(
    """IncrementCounter DecrementCounter AppendStructuredBuffer ConsumeStructuredBuffer ResourceDescriptorHeap
    SamplerDescriptorHeap""".split()  # noqa: SIM905
)
_PAYLOAD = re.compile(r"\[\s*raypayload\s*\]", re.IGNORECASE)
_STRUCT = re.compile(r"\b(?:struct|class)\b")
_UNBOUNDED = re.compile(r"\[\s*\]")


def _form(scope: Scope, place: int) -> Form:
    return scope.entries[place].placed.declaration.form


def _has(scope: Scope, place: int, pattern: re.Pattern[str]) -> bool:
    return bool(pattern.search(scope.entries[place].placed.declaration.text))


def _takes_a_binding(form: Form) -> bool:
    is_bound = bool(form.resource) or form.noun == "buffer" or GLOBALS in form.declares
    return is_bound and _WITHOUT_A_BINDING.isdisjoint(form.attributes)


def _is_numbered_by_dxc(scope: Scope, place: int) -> bool:
    form = _form(scope, place)
    if form.noun == "buffer" and scope.entries[place].is_root:
        return True  # It may hold more than numbers, and a resource in a `cbuffer` takes a binding of its own.
    has_number = form.has_register or ("vk::binding" in form.attributes and GLOBALS not in form.declares)
    return _takes_a_binding(form) and not has_number


def _with_users(scope: Scope, names: Iterable[str]) -> set[int]:
    """The places that mention these names, those that mention what such a place declares, and so on."""
    places, newest = set[int](), set(names)
    while newest:
        mentions = enumerate(each.placed.declaration.mentions for each in scope.entries)
        found = {place for place, mentioned in mentions if not newest.isdisjoint(mentioned)} - places
        places |= found
        newest = {name for place in found for name in _form(scope, place).declares}
    return places


def interface_roots(scope: Scope, rules: Rules) -> Iterator[int]:
    """What is in the interface whether or not it is reached.

    A function with `export` and a subobject are not listed here, because no slice ever leaves those out.
    """
    if rules.library_exports is not None:
        # Some releases of DXC take `[numthreads]` alone to mark an entry point, so every attribute counts.
        functions = [place for place in range(len(scope.entries)) if _form(scope, place).noun == "function"]
        yield from (place for place in functions if _form(scope, place).attributes)
        # DXC generates every function of a library. So a local struct `Ray` makes a later `Ray` be reflected as
        # `Ray.0`.
        yield from (place for place in functions if _has(scope, place, _STRUCT))
        # A method or an inline function exists, and so can be exported, only if some function calls it.
        yield from _with_users(scope, rules.library_exports)
        # A library lists the access qualifiers of each payload that any function uses, even one that is removed.
        payloads = (place for place in (*scope.records, *scope.roots) if _has(scope, place, _PAYLOAD))
        yield from _with_users(scope, (name for place in payloads for name in _form(scope, place).declares))
    if rules.keeps_resources:
        # For example, a second push constant is an error, and `vk::combinedImageSampler` ties two resources together.
        yield from (place for place in scope.data if set(_form(scope, place).attributes) - {"vk::binding"})


def resources_to_keep(scope: Scope, reach: Reach, rules: Rules) -> list[int]:
    """All resources, if they stay in the SPIR-V or can move a reached one.

        Texture2D spare : register(t0);    // Nothing uses this, but it takes binding 0,
        Texture2D map;                     // and so this gets binding 1.

    Otherwise only the first unbounded array. It leaves a capability behind, with which SPIRV-Cross writes no GLSL.
    """
    if not rules.keeps_resources:
        return []
    can_move = not _WITH_A_HIDDEN_RESOURCE.isdisjoint(reach.names) or any(
        _is_numbered_by_dxc(scope, place) for place in reach.places
    )
    resources = [place for place in scope.data if _takes_a_binding(_form(scope, place))]
    if rules.keeps_resources == "always" or can_move:
        return resources
    return [place for place in resources if _form(scope, place).resource and _has(scope, place, _UNBOUNDED)][:1]

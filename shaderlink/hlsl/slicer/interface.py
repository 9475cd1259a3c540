"""Finds the unreached declarations that belong to the interface of a library or of SPIR-V.

Cache level 4 keeps these in a slice, and leaves out the other functions and data. Declarations are given by their
*place*, which is their index in `Scope.entries`.
"""

from __future__ import annotations

from collections.abc import Iterator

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


def _form(scope: Scope, place: int) -> Form:
    return scope.entries[place].placed.declaration.form


def _takes_a_binding(form: Form) -> bool:
    is_bound = bool(form.resource) or form.noun == "buffer" or GLOBALS in form.declares
    return is_bound and _WITHOUT_A_BINDING.isdisjoint(form.attributes)


def _is_numbered_by_dxc(form: Form) -> bool:
    has_number = form.has_register or ("vk::binding" in form.attributes and GLOBALS not in form.declares)
    return _takes_a_binding(form) and not has_number


def interface_roots(scope: Scope, rules: Rules) -> Iterator[int]:
    """What is in the interface whether or not it is reached.

    A function with `export` and a subobject are not listed here, because no slice ever leaves those out.
    """
    if rules.library_exports is not None:
        # Some releases of DXC take `[numthreads]` alone to mark an entry point, so every attribute counts.
        forms = (each.placed.declaration.form for each in scope.entries)
        yield from (place for place, form in enumerate(forms) if form.noun == "function" and form.attributes)
        yield from (place for name in rules.library_exports for place in scope.declarers.get(name, ()))
    if rules.keeps_resources:
        # For example, a second push constant is an error, and `vk::combinedImageSampler` ties two resources together.
        yield from (place for place in scope.data if set(_form(scope, place).attributes) - {"vk::binding"})


def resources_to_keep(scope: Scope, reach: Reach, rules: Rules) -> list[int]:
    """All resources, if they stay in the SPIR-V or can move a reached one. Otherwise none.

    Texture2D spare : register(t0);    // Nothing uses this, but it takes binding 0,
    Texture2D map;                     // and so this gets binding 1.
    """
    if not rules.keeps_resources:
        return []
    can_move = not _WITH_A_HIDDEN_RESOURCE.isdisjoint(reach.names) or any(
        _is_numbered_by_dxc(_form(scope, place)) for place in reach.places
    )
    if rules.keeps_resources == "always" or can_move:
        return [place for place in scope.data if _takes_a_binding(_form(scope, place))]
    return []

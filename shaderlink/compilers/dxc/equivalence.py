"""What cache level 4 may overlook under some arguments.

That level gives an *equivalent* result, which is what DXC made of another source with the same slice.
"""

from __future__ import annotations

from shaderlink.compilers.arguments import FOR_DEBUG_INFORMATION, Arguments
from shaderlink.compilers.limit import NO_LIMIT, SLICE_LEVEL, Limit
from shaderlink.hlsl.slicer.parts import Kind, Rules

_ALL_KINDS = frozenset({Kind.FUNCTION, Kind.TYPE, Kind.DATA})
_IS_A_LIBRARY = Limit(SLICE_LEVEL, "a library", "use cache level 4 for daily work")
_EXPORTS_EVERYTHING = Limit(SLICE_LEVEL, "a library that exports every function", "pass -default-linkage internal")
_EXPORTS_BY_MANGLED_NAME = Limit(SLICE_LEVEL, "a library with a mangled name in -exports", "give plain names")
_LIBRARY_WITH_A_PDB_APART = Limit(
    SLICE_LEVEL, "a library whose PDB is apart, so that its container must be DXC's own", "embed the PDB"
)
_HASH_OF_THE_SOURCE = Limit(1, "-Zss puts a hash of the source into the container", "leave it out")
# Under these, unused variables stay in the SPIR-V. The last two add an extension that the optimizer does not know, and
# it then removes nothing.
_KEEP_VARIABLES = ("Od", "O0", "Oconfig=", "fspv-preserve-interface", "denorm", "fspv-enable-maximal-reconvergence")


def _has_pdb_apart(arguments: Arguments) -> bool:
    return arguments.has_debug_information and not arguments.has("Qembed_debug", "Qpdb_in_private", "spirv")


def _exported_names(arguments: Arguments) -> tuple[str, ...]:
    """The functions that `-exports` names. `-exports a,b=f;g` exports `f` as `a` and `b`, and also `g`."""
    items = (item for value in arguments.values("exports") for item in value.split(";") if item)
    return tuple(item.rpartition("=")[2] for item in items)


def _why_all_functions_stay(arguments: Arguments) -> Limit:
    """The limit that keeps the functions of a library in its key even at level 4, or NO_LIMIT."""
    if not arguments.profile.is_library:
        return NO_LIMIT
    if arguments.exports_everything:
        return _EXPORTS_EVERYTHING
    if not all(name.isidentifier() for name in _exported_names(arguments)):
        return _EXPORTS_BY_MANGLED_NAME
    return _LIBRARY_WITH_A_PDB_APART if _has_pdb_apart(arguments) else NO_LIMIT


def exact_limit(arguments: Arguments) -> Limit:
    """The limit below level 4. A library keeps level 3, and its limit only tells the user why it compiles so often."""
    if not arguments.profile.is_library:
        return arguments.limit
    why_all_stay = _why_all_functions_stay(arguments)
    return min(arguments.limit, _IS_A_LIBRARY if why_all_stay == NO_LIMIT else why_all_stay)


def limit_at_level_four(arguments: Arguments) -> Limit | None:
    """None if level 4 spares nothing under these arguments that level 3 does not."""
    limits = [each.limit for each in arguments.items if each.limit != FOR_DEBUG_INFORMATION]
    if arguments.has("Zss") and _has_pdb_apart(arguments):
        limits.append(_HASH_OF_THE_SOURCE)
    limit = min(NO_LIMIT, _why_all_functions_stay(arguments), *limits)
    leaves_out_more = limit == NO_LIMIT and rules_at_level_four(arguments).traceless != arguments.traceless
    return limit if arguments.has_debug_information or leaves_out_more else None


def _may_leave_out_data(arguments: Arguments) -> bool:
    sees_it = any(each.option and each.option.sees_unused_data and each.name != "spirv" for each in arguments.items)
    stays = arguments.is_spirv and arguments.has(*_KEEP_VARIABLES)
    return not (sees_it or stays) and {"2018", "2021"}.issuperset(arguments.values("HV"))


def rules_at_level_four(arguments: Arguments) -> Rules:
    is_library = arguments.profile.is_library
    if not (is_library or arguments.is_spirv) or arguments.has("fcgl"):
        return Rules(arguments.traceless)
    rules = Rules(_ALL_KINDS, keeps_order_of_types=False)
    if is_library:
        rules = rules._replace(library_exports=_exported_names(arguments))
    if not _may_leave_out_data(arguments):
        return rules._replace(traceless=_ALL_KINDS - {Kind.DATA})
    if arguments.is_spirv:
        is_preserving = arguments.has("fspv-preserve-bindings")
        return rules._replace(keeps_resources="always" if is_preserving else "for automatic bindings")
    return rules

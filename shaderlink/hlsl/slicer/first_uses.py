"""Finds the unreached declarations that may be the first to use something that is reached.

DXC orders some things by their first use, whether or not the entry point reaches that use. Such a declaration stays in
the slice, and its witness is in the key. The bodies of the functions that it calls do not matter.

A *root* is the entry point, or a declaration that DXC may emit though nothing uses it. Declarations are given by their
*place*, which is their index in `Scope.entries`.
"""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator

from shaderlink.hlsl.slicer import words
from shaderlink.hlsl.slicer.reach import Reach
from shaderlink.hlsl.slicer.scope import Scope
from shaderlink.hlsl.slicer.tokens import is_name


def _users_of_templates(scope: Scope, roots: Iterable[int]) -> Iterator[int]:
    """DXC emits the instances that a root calls in the order of their first uses, which changes the code and the hash.

        float spare(float x) { return at_least_two(x); }    // Nothing calls this, but it puts at_least_two first.
        void main() { Out[0] = wave(x) + at_least_two(x); }

    The instances that other functions call are emitted when those functions are, so their first uses do not matter.
    """
    wanted = functools.reduce(int.__or__, (scope.entries[each].templates for each in roots), 0)
    while linked := [each for each in scope.late.links if each & wanted and each & ~wanted]:
        wanted = functools.reduce(int.__or__, linked, wanted)
    return (place for place in scope.late.users if scope.entries[place].templates & wanted)


def _namers_of_types(scope: Scope, reach: Reach) -> Iterator[int]:
    """The reflection part lists types in the order in which variables and buffers first name them.

    StructuredBuffer<uint> Indices;    // Nothing uses this, but it puts its type before that of Weights.
    StructuredBuffer<float> Weights;
    StructuredBuffer<uint> Counts;
    """
    entries = scope.entries
    lead_to_reached = set[str]()  # The structs that are reached, and those that hold one.
    for place in scope.records:
        form = entries[place].placed.declaration.form
        if place in reach.places or any(not lead_to_reached.isdisjoint(each) for each in form.holds):
            lead_to_reached.update(form.declares)
    named_before = set[tuple[str, ...]]()
    for place in scope.data:
        form = entries[place].placed.declaration.form
        if any(not lead_to_reached.isdisjoint(each) for each in form.holds):
            yield place
        elif form.resource and form.resource[0] in reach.names and form.resource not in named_before:
            if all(words.is_builtin_type(each) or each in words.KEYWORDS for each in form.resource if is_name(each)):
                named_before.add(form.resource)
            # The type of a buffer of an unreached struct cannot be in the output.
            if scope.record_names.isdisjoint(form.holds[0]):
                yield place


def first_users(scope: Scope, reach: Reach, roots: Iterable[int]) -> set[int]:
    return {*_users_of_templates(scope, roots), *_namers_of_types(scope, reach)} - reach.places

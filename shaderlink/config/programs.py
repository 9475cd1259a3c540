"""Makes the units that check the entries of `programs`."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence

from shaderlink.config.joining import Built
from shaderlink.config.limits import Total
from shaderlink.config.links import Catalogue
from shaderlink.config.nodes import Problems
from shaderlink.diagnostics import did_you_mean
from shaderlink.job import Bundle, Profile, Stage

# For each stage of a graphics pipeline, those that may come next.
_NEXT = {
    "vs": ("hs", "gs", "ps"),
    "hs": ("ds",),
    "ds": ("gs", "ps"),
    "gs": ("ps",),
    "as": ("ms",),
    "ms": ("ps",),
    "ps": (),
}


class ProgramReader:
    """Checks a config's programs as far as that is possible without compiling."""

    def __init__(self, problems: Problems) -> None:
        self._problems, self._total = problems, Total("permutations in programs", problems)

    def _shader_named(self, name: str, catalogue: Catalogue) -> str | None:
        """Returns None if there is an error, or if the shader belongs to another variant."""
        names = [name] if name in catalogue.families else catalogue.entries.get(name)
        if names and len(names) == 1:
            return names[0]
        if names is not None:
            self._problems.add(
                name,
                f"'{name}' gives {len(names)} shaders; name one{''.join(f', such as {each!r}' for each in names[:1])}",
            )
        elif name not in catalogue.left_out and name not in catalogue.names_elsewhere():
            self._problems.add(name, f"unknown shader '{name}'{did_you_mean(name, catalogue.families)}")
        return None

    def _misfits(self, stages: Sequence[Stage], built: Built) -> Iterator[str]:
        kinds = []
        for stage in stages:
            found = sorted({Profile(each.profile).stage for each in built[stage.name][1]})
            if len(found) > 1:
                yield f"has '{stage.name}', whose permutations are of the stages {' and '.join(found)}"
            elif found[0] not in _NEXT:
                yield f"has '{stage.name}', which is no stage of a graphics pipeline: {', '.join(_NEXT)}"
            kinds.append(found[0])
        for (first, before), (second, after) in itertools.pairwise(zip(stages, kinds, strict=True)):
            if after not in _NEXT.get(before, _NEXT):
                yield (
                    f"has '{second.name}' ({after}) after '{first.name}' ({before}); "
                    "the order is vs, hs and ds, gs, ps, or else as, ms, ps"
                )
        for first, second in itertools.combinations(stages, 2):
            ours, theirs, axes = built[first.name][1], built[second.name][1], first.shared_axes(second)
            if ours[0].target != theirs[0].target:
                yield f"has '{first.name}' for {ours[0].target} and '{second.name}' for {theirs[0].target}"
            if {each.values_of(axes) for each in ours}.isdisjoint(each.values_of(axes) for each in theirs):
                yield f"has no permutations of '{first.name}' and '{second.name}' that agree on {', '.join(axes)}"

    def programs(
        self, entries: Mapping[str, Sequence[str]], catalogue: Catalogue, built: Built, variant: str
    ) -> Iterator[Bundle]:
        """The programs of one variant. Like a link, a program is left out of a variant that lacks one of its parts."""
        for key, written in entries.items():
            if not 1 <= len(written) <= 5:
                self._problems.add(key, f"the program '{key}' has {len(written)} shaders, and a pipeline has 1 to 5")
                continue
            found = [self._shader_named(each, catalogue) for each in written]
            names = [each for each in found if each and built[each][1]]
            if len(names) < len(found):
                continue
            self._total.add(key, sum(len(built[name][1]) for name in names))
            stages = tuple(Stage(str(name), tuple(map(str, built[name][0].axes))) for name in names)
            if misfit := next(self._misfits(stages, built), None):
                self._problems.add(key, f"the program '{key}' {misfit}")
            members = tuple(each.id for name in names for each in built[name][1])
            yield Bundle("", "program", members, variant, str(key), stages=stages)

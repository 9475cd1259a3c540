"""The options that the top level, a shader and a variant can each have, and how they are merged."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from shaderlink.config.model import Slots, Values
from shaderlink.config.pipelines import Pipeline
from shaderlink.job import TRANSLATED, Convention, Format, PassSpec, Profile
from shaderlink.writers.table import WRITERS


class UserWriter(NamedTuple):
    """A user's class in `outputs`."""

    spec: PassSpec
    suffixes: tuple[str, ...]


Outputs = tuple[str | UserWriter, ...]


@dataclass(frozen=True, slots=True)
class Options:
    """The checked keys of one layer, or of several merged."""

    # Each folder, with the target that it is for, or None for all targets.
    include_dirs: tuple[tuple[str, str | None], ...] = ()
    defines: Values = field(default_factory=dict)
    args: tuple[str, ...] = ()
    dxil_args: tuple[str, ...] = ()
    spirv_args: tuple[str, ...] = ()
    dxbc_args: tuple[str, ...] = ()
    slang_args: tuple[str, ...] = ()
    translations: tuple[tuple[str, Slots], ...] = ()  # Each layer's options, with the target that they are for.
    pipeline: Pipeline | None = None
    outputs: Outputs | None = None
    target: str | None = None
    extension: str | None = None
    blob_extension: str | None = None
    convention: Convention | None = None
    # The `output` of the last layer that has one. A shader's own `output` overrides it, even a variant's.
    output: str | None = None
    header_variable: str | None = None
    header_extension: str | None = None
    profile: str | None = None
    shader_model: str | None = None
    budget: dict[str, int | None] = field(default_factory=dict)  # None lifts the limit of an earlier layer.

    def then(self, later: Options) -> Options:
        """Merge a later layer in. Lists are appended, mappings are merged, and anything else is replaced."""
        if later == _NOTHING:
            return self
        appended = ("include_dirs", "args", "dxil_args", "spirv_args", "dxbc_args", "slang_args", "translations")
        replaced = [name for name in self.__slots__ if name not in (*appended, "defines", "budget")]
        changes = {name: getattr(self, name) + getattr(later, name) for name in appended}
        changes |= {name: value for name in replaced if (value := getattr(later, name)) is not None}
        return replace(self, defines=self.defines | later.defines, budget=self.budget | later.budget, **changes)

    @property
    def _compiled_to(self) -> str:
        return "spirv" if self.target in TRANSLATED else self.target or "dxil"

    @property
    def all_args(self) -> tuple[str, ...]:
        own: tuple[str, ...] = getattr(self, f"{self._compiled_to}_args")
        if self._compiled_to == "spirv":
            return ("-spirv", *self.args, *own)
        return self.args + own

    @property
    def all_include_dirs(self) -> tuple[str, ...]:
        return tuple(folder for folder, target in self.include_dirs if target in (None, self._compiled_to))

    def suffixes(self, extension: str) -> tuple[str, ...]:
        writers = (WRITERS[each] for each in self.formats)
        return tuple(
            (each.is_header and self.header_extension) or each.suffix.format(extension=extension) for each in writers
        )

    @property
    def formats(self) -> tuple[Format, ...]:
        """The outputs of each job. A blob is not among them, because it is one file for many jobs."""
        if self.outputs is None:
            return ("binary",)
        return tuple(each for each in self.outputs if isinstance(each, str) and each in WRITERS)

    @property
    def has_user_writer(self) -> bool:
        return not all(isinstance(each, str) for each in self.outputs or ())

    def profile_for(self, own: str) -> str:
        """Apply `profile` and `shader_model` to a shader's profile. `lib_6_x` and `rootsig_1_1` have no model."""
        profile = self.profile or own
        has_model = profile[-1:].isdigit() and not Profile(profile).is_root_signature
        return f"{Profile(profile).stage}_{self.shader_model}" if self.shader_model and has_model else profile


_NOTHING = Options()

"""Describes what to build. The classes are frozen, and units have relative paths, so they suit every checkout."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Defines = tuple[tuple[str, str], ...]
Format = str  # The name of a writer, such as `binary` or `c-header`.
Convention = Literal["external", "attribute", "visibility"]
Target = Literal["dxil", "spirv", "dxbc", "msl", "glsl", "essl"]
EXTENSIONS = {"dxil": ".dxil", "spirv": ".spv", "dxbc": ".dxbc", "msl": ".metal", "glsl": ".glsl", "essl": ".essl"}
TRANSLATED = ("msl", "glsl", "essl")  # SPIRV-Cross makes these targets from SPIR-V.


class Profile(str):
    """What DXC is told with `-T`, such as `ps_6_0`, `lib_6_x` or `rootsig_1_1`."""

    __slots__ = ()

    @property
    def stage(self) -> str:
        return self.partition("_")[0]

    @property
    def model(self) -> str:
        return self.partition("_")[2]

    @property
    def is_library(self) -> bool:
        return self.stage == "lib"

    @property
    def is_root_signature(self) -> bool:
        return self.stage == "rootsig"


class Translation(Struct, frozen=True, gc=False):
    """How SPIR-V becomes text."""

    language: str
    version: int  # As SPIRV-Cross writes it: 450 for GLSL 4.50, or 20100 for MSL 2.1.
    keeps_bindings: bool
    slots: tuple[tuple[str, int], ...] = ()  # The slots that the config chooses, by the name of the resource.
    is_for_ios: bool = False
    argument_buffers: bool = False
    fix_depth: bool = False
    flip_y: bool = False
    has_sdl_order: bool = False
    tier: int = 1  # The tier of Metal's argument buffers.


class PassSpec(Struct, frozen=True, gc=False):
    """One pass of a pipeline, or a user's writer, with all that decides its result."""

    name: str
    options: bytes = b"{}"  # JSON
    code_digest: str = ""  # This is empty for a built-in pass.
    folder: str = "."  # Where a user's pass is looked for.


class Shader(Struct, frozen=True, kw_only=True, gc=False, omit_defaults=True, tag=True):
    """What a compile and a link have in common."""

    name: str
    stem: str  # The path of its outputs in the output folder, without extension.
    profile: str
    entry: str = "main"
    permutation: Defines = ()
    args: tuple[str, ...] = ()
    pipeline: tuple[PassSpec, ...] = ()
    formats: tuple[Format, ...] = ("binary",)
    suffixes: tuple[str, ...] = ("",)  # One for each format. An empty one stands for `extension`.
    extension: str = ".dxil"
    variant: str = ""
    header_variable: str = ""
    keeps_reflection: bool = False  # A bundle needs what `-Qstrip_reflect` takes out of the binary.
    target: str = "dxil"  # One of the values of `Target`.
    translation: Translation | None = None
    budget: tuple[tuple[str, int], ...] = ()  # The most that each figure may be, by the figure's name.

    @property
    def id(self) -> str:
        return self.stem + self.extension

    @property
    def label(self) -> str:
        return label_of(self.name, self.permutation)

    def values_of(self, axes: Iterable[str]) -> tuple[str | None, ...]:
        return tuple(map(dict(self.permutation).get, axes))

    @property
    def array_name(self) -> str:
        """The name of the array in a header: `sky.dxil` gives `g_sky_dxil`.

        If the path has characters other than letters, digits and single separators, a digest of it is appended.
        Otherwise two such paths could give one name.
        """
        if self.header_variable:
            return self.header_variable
        name = re.sub(r"[^A-Za-z0-9]+", "_", f"g_{self.id}").rstrip("_")
        if re.fullmatch(r"[A-Za-z0-9]+(?:[_/.-][A-Za-z0-9]+)*", self.id):
            return name
        return f"{name}_{hashlib.sha256(self.id.encode()).hexdigest()[:8]}"

    @property
    def shadermake_array(self) -> str:
        """The name that ShaderMake gives the array. It has no folder, and ends in the target and not the extension."""
        return re.sub(r"\W", "_", f"g_{self.stem.rpartition('/')[2]}_{self.target}", flags=re.ASCII)

    @property
    def outputs(self) -> dict[Format, str]:
        return {
            form: self.stem + (suffix or self.extension)
            for form, suffix in zip(self.formats, self.suffixes, strict=True)
        }


class Job(Shader, frozen=True, kw_only=True):
    """One permutation of one shader."""

    source: str
    defines: Defines = ()  # These include the permutation's own.
    include_dirs: tuple[str, ...] = ()
    slang_args: tuple[str, ...] = ()
    convention: Convention | None = None
    stated_language: Literal["slang"] | None = None  # This overrules the source's extension.

    @property
    def language(self) -> Literal["hlsl", "slang", "llvm"]:
        return self.stated_language or language_of(self.source)

    @property
    def members(self) -> tuple[str, ...]:
        return ()


class LinkInput(Struct, frozen=True, gc=False):
    """One library of a link: either another unit or a prebuilt file."""

    name: str  # This name ends up in the linked output.
    unit: str = ""  # The id of a job or of a link.
    file: str = ""  # The path of a prebuilt library.


class Link(Shader, frozen=True, kw_only=True):
    """One permutation of one link."""

    inputs: tuple[LinkInput, ...]
    allow_unresolved: tuple[str, ...] = ()

    @property
    def members(self) -> tuple[str, ...]:
        return tuple(each.unit for each in self.inputs if each.unit)


class Stage(Struct, frozen=True, gc=False):
    """One shader of a program."""

    name: str
    axes: tuple[str, ...]

    def shared_axes(self, other: Stage) -> list[str]:
        return [axis for axis in self.axes if axis in other.axes]


class Bundle(Struct, frozen=True, gc=False, omit_defaults=True, tag=True):
    """What is made of many shaders: one file, the few files of a user's writer, or the check of a program."""

    path: str  # The path is relative to the output folder. A writer's files add their suffixes to it.
    kind: Literal["pack", "blob", "blob-header", "writer", "structs", "program"]
    members: tuple[str, ...]
    variant: str = ""
    name: str = ""  # A header's variable, the shader's name for a writer, or a program's name.
    writer: PassSpec | None = None
    suffixes: tuple[str, ...] = ()
    sorts_keys: bool = True  # If this is false, a blob's keys list the macros in the order of the axes.
    stages: tuple[Stage, ...] = ()  # A program has these, and no path.
    is_shared: bool = False  # This is a header of `structs` whose path is the same in every variant.

    @property
    def id(self) -> str:
        return f"{self.label}:{self.variant}:program" if self.kind == "program" else f"{self.label}:{self.kind}"

    @property
    def label(self) -> str:
        return f"program {self.name}" if self.kind == "program" else self.path + "".join(self.suffixes[:1])

    @property
    def outputs(self) -> dict[Format, str]:
        if self.kind == "program":
            return {}
        return {each: self.path + each for each in self.suffixes} or {"binary": self.path}


Unit = Job | Link | Bundle


class Settings(Struct, frozen=True, kw_only=True):
    """How to build. None of these changes an output's bytes."""

    cache_dir: str | None = None
    cache_size: int = 5 * 2**30
    cache_level: int = 3
    remote: str | None = None
    remote_read_only: bool = False
    remote_timeout: float = 5.0
    cluster: str | None = None
    jobs: int | None = None
    timeout: float = 600.0
    dxc_version: str | None = None
    print_after_all: bool = False


class Plan(Struct, frozen=True):
    """All that a config asks for."""

    root: str  # The absolute path of the config's folder.
    units: tuple[Unit, ...]  # Each link or bundle comes after the units that it is made of.
    settings: Settings = Settings()
    fingerprints: dict[str, int] = {}  # The fingerprints of the files and folders that the plan came from.
    warnings: tuple[str, ...] = ()
    # The config's variants that are not built now, whose files are left alone. "" stands for no variant.
    other_variants: frozenset[str] = frozenset()


def members_of(units: Iterable[Unit]) -> set[str]:
    """The ids of the units that the links and bundles among `units` are made of."""
    return {member for unit in units for member in unit.members}


def label_of(name: str, permutation: Iterable[tuple[str, str]]) -> str:
    values = " ".join(f"{macro}={value}" for macro, value in permutation)
    return f"{name} [{values}]" if values else name


def language_of(source: str) -> Literal["hlsl", "slang", "llvm"]:
    lowered = source.lower()
    return "slang" if lowered.endswith(".slang") else "llvm" if lowered.endswith(".ll") else "hlsl"


class Artifact(Struct, frozen=True):
    """A compiled shader, with the compiler's other outputs for it. The cache stores the fields by name."""

    binary: bytes = b""
    pdb: bytes = b""
    reflection: bytes = b""  # Reflection that the binary lacks, such as the STAT part that `-Qstrip_reflect` removed.
    exports: tuple[str, ...] = ()
    extras: tuple[tuple[str, bytes], ...] = ()  # Further files, by name, such as what -Fre asked for.

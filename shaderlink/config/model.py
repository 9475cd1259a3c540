"""The config's keys. These annotations drive conversion, error messages and the JSON Schema alike."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated, Literal

from shaderlink.config.typed import Unconverted
from shaderlink.job import Convention, Target

Values = dict[str, str | None]
Strings = tuple[str, ...]
# The macros of a named choice. It may also have `profile`, `shader_model`, a list `args` and a mapping `defines`.
Choice = dict[str, str | Strings | Values | None]
Axis = tuple[str | None, ...] | dict[str, Choice]
Budget = Annotated[Values, "The most that each figure may be, such as {instructions: 2000}. null lifts a limit."]
OutputItem = Annotated[Unconverted, "The name of an output, or a writer: file.py:Class."]


@dataclass(kw_only=True, slots=True)
class Common:
    """The keys that shaders and links both have."""

    args: Annotated[Strings, "Arguments for DXC."] = ()
    pipeline: Annotated[Unconverted, "The name of a pipeline, or a list of passes."] | None = None
    outputs: Annotated[tuple[OutputItem, ...] | None, "The files to write; [binary] by default."] = None
    extension: Annotated[str | None, "Of the binary. Each target has a default, such as .dxil."] = None
    blob_extension: Annotated[str | None, "Of the ShaderMake blob; .bin by default."] = None
    output: Annotated[str | None, "The path without extension. It may have placeholders, such as {variant}."] = None
    header_variable: Annotated[str | None, "The variable in a header. It takes the placeholders of `output`."] = None
    header_extension: Annotated[str | None, "Of a header; .h or .hpp by default."] = None
    shader_model: Annotated[str | None, "Such as 6_6. It replaces the model in the profile."] = None
    budget: Budget = field(default_factory=dict)


@dataclass(kw_only=True, slots=True)
class Slots:
    """The options of every translated target, most of which say how its resources are numbered."""

    bindings: Annotated[
        Literal["keep", "pack"] | None, "keep takes SPIR-V's numbers where they are free; pack counts from 0."
    ] = None
    slots: Annotated[dict[str, int], "The slot of a resource, by its name."] = field(default_factory=dict)
    flip_y: Annotated[bool | None, "true negates the Y of each vertex's position."] = None


@dataclass(kw_only=True, slots=True)
class Msl(Slots):
    """The options under `msl`."""

    bindings: Annotated[
        Literal["keep", "pack", "sdl"] | None,
        "keep takes SPIR-V's numbers where they are free; pack counts from 0; sdl has the order of SDL's GPU API.",
    ] = None  # type: ignore[assignment]
    version: Annotated[
        Literal["1.2", "2.0", "2.1", "2.2", "2.3", "2.4", "3.0", "3.1", "3.2", "4.0"] | None, "2.1 by default."
    ] = None
    platform: Annotated[Literal["macos", "ios"] | None, "macos by default."] = None
    argument_buffers: Annotated[bool | None, "true makes an argument buffer of each descriptor set."] = None
    tier: Annotated[Literal[1, 2] | None, "Of the argument buffers; 1 by default. Unbounded arrays need 2."] = None


@dataclass(kw_only=True, slots=True)
class Glsl(Slots):
    """The options under `glsl`."""

    version: Annotated[Literal[140, 150, 330, 400, 410, 420, 430, 440, 450, 460] | None, "450 by default."] = None
    fix_depth: Annotated[bool | None, "true moves a vertex's depth from 0..1 to OpenGL's -1..1."] = None


@dataclass(kw_only=True, slots=True)
class Essl(Slots):
    """The options under `essl`."""

    version: Annotated[Literal[100, 300, 310, 320] | None, "310 by default."] = None
    fix_depth: Annotated[bool | None, "true moves a vertex's depth from 0..1 to OpenGL's -1..1."] = None


@dataclass(kw_only=True, slots=True)
class Layer(Common):
    """The keys that may stand at the top, on a shader and on a variant. Those three layers apply in that order."""

    include_dirs: Annotated[Strings, "Folders to search, relative to this file."] = ()
    defines: Annotated[Values, "Macros. null leaves one undefined."] = field(default_factory=dict)
    target: Annotated[Target | None, "dxil by default."] = None
    dxil_args: Annotated[Strings, "Arguments for DXC when the target is dxil."] = ()
    spirv_args: Annotated[Strings, "Arguments for DXC when the target is spirv, msl, glsl or essl."] = ()
    dxbc_args: Annotated[Strings, "Arguments for FXC when the target is dxbc."] = ()
    msl: Annotated[Msl | None, "Options for the target msl."] = None
    glsl: Annotated[Glsl | None, "Options for the target glsl."] = None
    essl: Annotated[Essl | None, "Options for the target essl."] = None
    slang_args: Annotated[Strings, "Arguments for Slang."] = ()
    convention: Annotated[Convention | None, "How the module spells 'export'; detected by default."] = None


@dataclass(kw_only=True, slots=True)
class ShaderEntry(Layer):
    """An entry under `shaders`."""

    source: Annotated[str, "An .hlsl, .slang or .ll file, or a glob."]
    profile: Annotated[
        str | dict[str, str] | None, "Such as ps_6_6, or a mapping from file-name patterns to profiles."
    ] = None
    language: Annotated[Literal["slang"] | None, "slang has Slang compile an .hlsl source."] = None
    entry: Annotated[str | Strings, "The entry point, or a list of them."] = "main"
    ignore: Annotated[Strings, "Patterns of files that the glob leaves out."] = ()
    permutations: Annotated[dict[str, Axis], "Macros and their values, or names and sets of macros to choose from."] = (
        field(default_factory=dict)
    )
    exclude: Annotated[tuple[Values, ...], "Combinations to leave out."] = ()
    variants: Annotated[Strings | None, "The only variants that have this shader. default is a build without one."] = (
        None
    )


@dataclass(kw_only=True, slots=True)
class Variant(Layer):
    """An entry under `variants`."""

    profile: Annotated[str | None, "It replaces the profile of every shader."] = None


@dataclass(kw_only=True, slots=True)
class PinnedInput:
    """An input of a link, with fixed values for some of its axes."""

    shader: Annotated[str, "The name of a shader or of an earlier link."]
    defines: Annotated[Values, "The values to take of its axes."] = field(default_factory=dict)


@dataclass(kw_only=True, slots=True)
class LinkEntry(Common):
    """An entry under `links`."""

    inputs: Annotated[tuple[str | PinnedInput, ...], "Shaders, earlier links and prebuilt .dxil files."]
    profile: Annotated[str, "A stage such as cs_6_6, or a library such as lib_6_6."]
    entry: Annotated[str, "The entry point, for a stage."] = "main"
    allow_unresolved: Annotated[Strings, "Globs of functions that a library may leave to be resolved later."] = ()


@dataclass(kw_only=True, slots=True)
class Config(Layer):
    """One config file."""

    version: Annotated[Literal[1], "Of this format."] = 1
    include: Annotated[Strings, "Other configs, which this one adds to."] = ()
    pipelines: Annotated[dict[str, Unconverted], "Named lists of passes."] = field(default_factory=dict)
    shaders: dict[str, ShaderEntry] = field(default_factory=dict)
    links: dict[str, LinkEntry] = field(default_factory=dict)
    variants: Annotated[dict[str, Variant], "Settings that --variant adds."] = field(default_factory=dict)
    pack: Annotated[str | None, "A file in the output folder that holds every shader. It may have {variant}."] = None
    dxc_version: Annotated[str | None, "Fail on any other DXC: a version as `doctor` prints it, or sha256:DIGEST."] = (
        None
    )
    timeout: Annotated[str | None, "Seconds allowed for one compile."] = None
    cache_level: Annotated[str | None, "1 to 3 give the compiler's own bytes; 4 also takes an equivalent result."] = (
        None
    )
    cache_size: Annotated[str | None, "The local cache's limit, such as 5G."] = None
    remote: Annotated[str | None, "A shared cache: an http(s):// or s3:// URL, or a folder."] = None
    remote_read_only: Annotated[str | None, "true never uploads."] = None
    remote_timeout: Annotated[str | None, "Seconds to wait for the shared cache."] = None
    programs: Annotated[dict[str, Strings], "Shaders that must fit each other, in the order of the pipeline."] = field(
        default_factory=dict
    )
    structs: Annotated[str | None, "A C++ header of the buffers' layouts. It may have {variant}."] = None

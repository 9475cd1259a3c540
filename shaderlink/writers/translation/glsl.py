"""Turns SPIR-V into GLSL or ESSL."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from shaderlink.compilers.spirv_cross.compiler import GLSL, Module, SpirvCross
from shaderlink.diagnostics import BuildError
from shaderlink.ir.layouts import Json
from shaderlink.job import Translation
from shaderlink.writers.base import Translate
from shaderlink.writers.spirv.reflection import Description
from shaderlink.writers.spirv.resources import Variable
from shaderlink.writers.spirv.signatures import POSITION, Varying
from shaderlink.writers.translation.glsl_built_ins import hide_bases_from_essl, with_mended_built_ins
from shaderlink.writers.translation.glsl_extensions import with_extensions
from shaderlink.writers.translation.glsl_matrices import with_plain_matrices
from shaderlink.writers.translation.glsl_positions import position_options, with_converted_positions
from shaderlink.writers.translation.glsl_varyings import name_varyings, qualify_varyings, with_blocks
from shaderlink.writers.translation.pairs import Pair, combine_samplers
from shaderlink.writers.translation.slots import Wanted, assign_slots

_VERSION, _ES, _PUSH_CONSTANTS_AS_BUFFER = 0x2000008, 0x2000009, 0x2000021  # From spvc_compiler_option.
_BLOCKS = {"ubos": "uniform block", "push_constants": "uniform block", "ssbos": "storage block"}
_TABLES = _BLOCKS | {"images": "image"}
# DXC and Slang gather loose uniforms in these blocks. Their members differ from source to source, so each gets its
# stage added to its name, or two stages would not link.
_IMPLICIT_BLOCKS = ("$Globals", "globalParams", "entryPointParams")
# Push constants have no binding, and the lowest free slot would differ between stages. So they get the last of the 24
# slots that OpenGL ES 3.0 promises.
_PUSH_CONSTANT_SLOT = 23
_BLOCK_WITH_INSTANCE = re.compile(r"(\buniform \w+\n\{\n)([^}]*)\} (\w+);")


def _identifier(*words: str | None) -> str:
    return re.sub(r"[\W_]+", "_", "_".join(filter(None, words)), flags=re.ASCII)


def _prepare(module: Module, request: Translate, description: Description) -> list[Pair]:
    translation, stage = request.translation, description.facts["entries"][0]["stage"]
    module.set_options({
        _VERSION: translation.version,
        _ES: translation.language == "essl",
        _PUSH_CONSTANTS_AS_BUFFER: translation.version != 100,  # ESSL 100 has no blocks.
        **position_options(translation, stage, writes_position=_writes_position(module)),
    })  # fmt: skip
    name_varyings(module, translation, stage, description.varyings)
    qualify_varyings(module, stage, description.varyings, request.interpolation)
    hide_bases_from_essl(module, translation)
    for each in description.variables:
        # ESSL 100 declares a buffer as a struct, whose name must be the same in each stage. Slang leaves some unnamed.
        if each.section in _BLOCKS and not module.text("get_name", block := module.type(each.type_id).id):
            module.get("set_name", block, _identifier("block", each.resource["name"]).encode())
        if each.resource["name"] in _IMPLICIT_BLOCKS:
            module.get("set_name", each.id, _identifier(each.resource["name"], stage).encode())
    return combine_samplers(module)


def _writes_position(module: Module) -> bool:
    return any(built_in == POSITION for _, built_in, _ in module.built_ins("outputs"))


def _declaration_of(name: str) -> re.Pattern[str]:
    return re.compile(rf"^.*\buniform (?:\w+p )?(?P<type>\w+) {name}(?:\[\d*\])*;\n", re.MULTILINE)


def _redundant_pairs(cross: SpirvCross, request: Translate, description: Description) -> dict[int, int]:
    """Map each pair without a sampler to a pair of the same texture that can take its place.

    A texture that is used with both `GetDimensions` and `Sample` has two pairs. SPIRV-Cross would declare it twice, and
    it would take two slots. A pair with a shadow sampler cannot take the other's place, since it has another type in
    GLSL, and only a trial translation shows the types.
    """
    with cross.open(request.spirv, GLSL) as module:
        pairs = _prepare(module, request, description)
        candidates = [
            (bare, other) for bare in pairs for other in pairs
            if bare.texture == other.texture and other.sampler and not bare.sampler
        ]  # fmt: skip
        if not candidates:
            return {}
        for each in pairs:
            module.get("set_name", each.id, f"pair_{each.id}".encode())
        types = {int(pair): kind for kind, pair in re.findall(r"(\w+) pair_(\d+)(?:\[\d*\])*;", module.compile())}
    return {bare.id: other.id for bare, other in reversed(candidates) if types.get(bare.id) == types.get(other.id)}


def _pairs_as_variables(module: Module, variables: Sequence[Variable], pairs: Sequence[Pair]) -> Iterator[Variable]:
    by_id = {each.id: each for each in variables}
    for pair in pairs:
        if pair.texture not in by_id or (pair.sampler and pair.sampler not in by_id):
            raise BuildError("error: GLSL cannot pass a texture or a sampler to a function that is marked [noinline]")
        texture, sampler = by_id[pair.texture], by_id[pair.sampler].resource["name"] if pair.sampler else None
        module.get("set_name", pair.id, _identifier(texture.resource["name"], sampler).encode())
        yield Variable(pair.id, "textures", texture.type_id, texture.resource | {"sampler": sampler})


def _wanted(variables: Sequence[Variable], translation: Translation) -> list[Wanted]:
    """The slot that each variable asks for.

    The config's `slots` names a pair as `Texture_Sampler`. A plain `Texture` there goes to the first pair of that
    texture that is not named in full.
    """
    pins, wanted = dict(translation.slots), {}
    for each in sorted(variables, key=lambda each: not each.resource.get("sampler")):
        resource, name = each.resource, each.resource["name"]
        pair = f"{name}_{resource['sampler']}" if resource.get("sampler") else name
        binding = _PUSH_CONSTANT_SLOT if each.section == "push_constants" else resource["register"] or 0
        wanted[each.id] = Wanted(
            _TABLES.get(each.section, "texture"),
            pair,
            resource["count"] or 1,
            pins.pop(pair if pair in pins else name, None),
            binding if translation.keeps_bindings else None,
            (resource["space"] or 0, binding),
        )
    return [wanted[each.id] for each in variables]


def _with_block_names(text: str, module: Module, stage: str, blocks: Sequence[Variable], is_dxc: bool) -> str:
    """Name each block after its variable. SPIRV-Cross takes the type's name, which two buffers may share."""
    names: dict[str, str] = {}
    for each in blocks:
        own = each.resource["name"]
        # For one source, Slang declares other structs in a block than DXC does. Two such blocks of one name would not
        # link, so the prefix tells the compilers apart.
        name = _identifier("type" if is_dxc else "block", own, stage if own in _IMPLICIT_BLOCKS else None)
        name = f"{name}_{len(names)}" if name in names.values() else name
        old = module.text("get_remapped_declared_block_name", each.id)
        if re.search(rf"\b(?:uniform|buffer) {re.escape(old)}\n{{", text):  # ESSL 100 has structs in place of blocks.
            names[old] = each.resource["symbol"] = name
    return re.sub(
        r"\b(uniform|buffer) (\w+)(?=\n\{)", lambda match: f"{match[1]} {names.get(match[2], match[2])}", text
    )


def _without_instance_names(text: str) -> str:
    """GLSL 140 has no instance names for blocks, so `Camera.view` becomes `Camera_member_view`."""
    while block := _BLOCK_WITH_INSTANCE.search(text):
        start, members, instance = block.groups()
        prefix = _identifier(instance, "member")
        members = re.sub(r"\b_?(\w+(?:\[\w*\])*;)", rf"{prefix}_\1", members)
        uses = re.sub(rf"(?<![\w.]){instance}\._?", f"{prefix}_", text[block.end() :])
        text = f"{text[: block.start()]}{start}{members}}};{uses}"
    return text


def _refuse_images_without_format(module: Module, variables: Sequence[Variable]) -> None:
    """ESSL needs each image's format, which Slang may leave open.

    A driver rejects such a text, but glslang does not.
    """
    for each in (each for each in variables if each.section == "images"):
        if not module.ask("type_get_image_storage_format", module.type(each.type_id).handle):
            raise BuildError(
                f"error: ESSL needs the format of the image '{each.resource['name']}'; declare it with an attribute "
                'such as [[vk::image_format("rgba8")]]'
            )


def _name_attributes_and_targets(module: Module, entry: Json, varyings: Sequence[Varying]) -> None:
    """Before GLSL 330 and ESSL 300 the text has no locations, so a program binds attributes and targets by name."""
    if section := {"vertex": "inputs", "pixel": "outputs"}.get(entry["stage"]):
        for varying in (each for each in varyings if each.section == section):
            unnamed = (e for e in entry[section] if e["register"] == varying.location and "symbol" not in e)
            next(unnamed)["symbol"] = module.text("get_name", varying.id)


def to_glsl(cross: SpirvCross, request: Translate, description: Description) -> str:
    """Gives the text, and puts its names and slots into the description."""
    translation, entry = request.translation, description.facts["entries"][0]
    redundant = _redundant_pairs(cross, request, description)
    with cross.open(request.spirv, GLSL) as module:
        is_dxc = any(
            module.text("get_name", module.type(each.type_id).id).startswith("type.") for each in description.variables
        )
        pairs, stage = _prepare(module, request, description), entry["stage"]
        if translation.language == "essl":
            _refuse_images_without_format(module, description.variables)
        # A typed buffer is read without a sampler, and stays as it is.
        variables = [
            each for each in description.variables
            if not each.section.startswith("separate") or each.resource["kind"] == "Buffer"
        ]  # fmt: skip
        variables += _pairs_as_variables(module, description.variables, [e for e in pairs if e.id not in redundant])
        for each, slot in zip(variables, assign_slots(_wanted(variables, translation), {}), strict=True):
            module.bind(each.id, 0, slot)
            each.resource.update(space=None, register=slot)
        for bare in redundant:
            module.get("set_name", bare, f"replaced_pair_{bare}".encode())
        text = module.compile()
        for each in variables:
            each.resource["symbol"] = module.text("get_name", each.id)
        for bare, other in redundant.items():
            text = _declaration_of(f"replaced_pair_{bare}").sub("", text)
            text = re.sub(rf"\breplaced_pair_{bare}\b", module.text("get_name", other), text)
        text = _with_block_names(text, module, stage, [each for each in variables if each.section in _BLOCKS], is_dxc)
        if (translation.language, translation.version) == ("glsl", 140):
            text = _without_instance_names(text)
        text = with_mended_built_ins(text, module, translation, stage)
        text = with_plain_matrices(text, module, translation, stage, description.varyings)
        text = with_blocks(text, module, translation, stage, description.varyings)
        text = with_converted_positions(text, translation, stage, writes_position=_writes_position(module))
        _name_attributes_and_targets(module, entry, description.varyings)
    entry["name"], description.facts["resources"] = "main", [each.resource for each in variables]
    return with_extensions(text, translation, stage)

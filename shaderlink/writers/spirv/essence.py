"""What two SPIR-V modules share if they differ only in their ids, their debug information and what they never use."""

from __future__ import annotations

import collections
from array import array

from shaderlink.writers.spirv.instructions import instructions_of

_OP_MEMBER_NAME, _OP_IMPORT, _OP_EXTENDED, _OP_ENTRY_POINT, _OP_EXECUTION_MODE = 6, 11, 12, 15, 16
_OP_FUNCTION, _OP_VARIABLE, _OP_DECORATE, _OP_MEMBER_DECORATE = 54, 59, 71, 72
_OP_NAME, _OP_LINE, _OP_EXTENSION, _OP_CAPABILITY, _OP_NO_LINE = 5, 8, 10, 17, 317
_OP_DECORATE_STRING, _OP_MEMBER_DECORATE_STRING = 5632, 5633
_NOTES = (_OP_MEMBER_NAME, _OP_DECORATE, _OP_MEMBER_DECORATE, _OP_DECORATE_STRING, _OP_MEMBER_DECORATE_STRING)
_TYPES, _CONSTANTS = (*range(19, 39), 4472, 5341), range(41, 53)
# For each type or constant that is made of others, which of its operands after its own id are ids.
_MADE_OF = {
    23: slice(0, 1),  # A vector.
    24: slice(0, 1),  # A matrix.
    25: slice(0, 1),  # An image.
    27: slice(None),  # A sampled image.
    28: slice(None),  # An array.
    29: slice(None),  # An unbounded array.
    30: slice(None),  # A struct.
    32: slice(1, 2),  # A pointer.
    33: slice(None),  # The type of a function.
    44: slice(None),  # A composite constant.
    51: slice(None),  # A composite specialization constant.
    52: slice(1, None),  # An operation on specialization constants.
}
# Every operand of these is an id: access chains, composites, conversions, arithmetic, comparisons, atomics and phis.
_WITH_ONLY_IDS = frozenset([65, 66, 80, *range(109, 216), *range(227, 243), 245])
# For other instructions, the operands that are surely ids: of loads, stores, and reads and writes of images.
_SURE_IDS = {61: slice(0, 3), 62: slice(0, 2), 99: slice(0, 3)} | dict.fromkeys(range(87, 99), slice(0, 4))
_OWN_STORAGE = (4, 6)  # Workgroup and Private, which are not in the interface.
_GLSL_INSTRUCTIONS = int.from_bytes(b"GLSL", "little")
# DXC's optimizer removes no unused variable from a module with any other extension or set of instructions than these,
# or with one of the capabilities Addresses, VariablePointersStorageBuffer and VariablePointers.
KNOWN_TO_THE_OPTIMIZER = frozenset(
    """SPV_KHR_16bit_storage SPV_KHR_8bit_storage SPV_KHR_device_group SPV_KHR_fragment_shader_barycentric
    SPV_KHR_multiview SPV_KHR_non_semantic_info SPV_KHR_physical_storage_buffer SPV_KHR_post_depth_coverage
    SPV_KHR_ray_query SPV_KHR_ray_tracing SPV_KHR_shader_clock SPV_KHR_shader_draw_parameters
    SPV_KHR_vulkan_memory_model SPV_EXT_demote_to_helper_invocation SPV_EXT_descriptor_indexing
    SPV_EXT_fragment_fully_covered SPV_EXT_fragment_invocation_density SPV_EXT_fragment_shader_interlock
    SPV_EXT_mesh_shader SPV_EXT_shader_image_int64 SPV_EXT_shader_stencil_export SPV_EXT_shader_viewport_index_layer
    SPV_GOOGLE_hlsl_functionality1 SPV_GOOGLE_user_type SPV_NV_compute_shader_derivatives SPV_NV_mesh_shader
    SPV_NV_ray_tracing SPV_NV_shader_subgroup_partitioned SPV_KHR_integer_dot_product
    GLSL.std.450 OpenCL.DebugInfo.100 NonSemantic.Shader.DebugInfo.100 NonSemantic.DebugPrintf""".split()  # noqa: SIM905
)
_WITH_POINTERS = (4, 4441, 4442)


def _text(words: list[int]) -> str:
    return array("I", words).tobytes().partition(b"\0")[0].decode(errors="replace")


def why_unused_variables_stay(spirv: bytes) -> str:
    """What in this module may keep DXC's optimizer from removing its unused variables, or "" if nothing does."""
    for opcode, operands in instructions_of(spirv):
        if opcode == _OP_CAPABILITY:
            if operands[0] in _WITH_POINTERS:
                return f"the capability {operands[0]}"
        elif opcode not in (_OP_EXTENSION, _OP_IMPORT):
            break
        elif (name := _text(operands[opcode == _OP_IMPORT :])) not in KNOWN_TO_THE_OPTIMIZER:
            return name
    return ""


class _Module:
    """Reads a module from top to bottom. Each global id gets a hash of what it stands for, which replaces it."""

    def __init__(self, spirv: bytes) -> None:
        self.interface, self.code = collections.Counter[object](), collections.Counter[object]()
        self._meanings: dict[int, int] = {}
        self._notes: dict[int, list[tuple[int, ...]]] = collections.defaultdict(list)  # Names and decorations.
        self._names: dict[int, str] = {}
        self._glsl, is_in_code = 0, False
        for opcode, operands in instructions_of(spirv):
            is_in_code |= opcode == _OP_FUNCTION
            (self._read_code if is_in_code else self._read_declaration)(opcode, operands)

    def _define(self, own_id: int, opcode: int, *words: int) -> int:
        self._meanings[own_id] = hash((opcode, words, tuple(sorted(self._notes[own_id]))))
        return self._meanings[own_id]

    def _with_meanings(self, opcode: int, words: list[int]) -> list[int]:
        ids = _MADE_OF.get(opcode, slice(0))
        words[ids] = [self._meanings.get(each, 0) for each in words[ids]]
        return words

    def _read_declaration(self, opcode: int, operands: list[int]) -> None:
        if opcode in _NOTES:
            self._notes[operands[0]].append((opcode, *operands[1:]))
        elif opcode == _OP_NAME:
            self._names[operands[0]] = _text(operands[1:])
        elif opcode == _OP_IMPORT and operands[1] == _GLSL_INSTRUCTIONS:
            self._glsl = operands[0]
        elif opcode == _OP_ENTRY_POINT:
            self.interface[opcode, operands[0], _text(operands[2:])] += 1
        elif opcode == _OP_EXECUTION_MODE:
            self.interface[opcode, *operands[1:]] += 1
        elif opcode in _TYPES:
            self._define(operands[0], opcode, *self._with_meanings(opcode, operands[1:]))
        elif opcode in _CONSTANTS:
            of_type = self._meanings.get(operands[0], 0)
            self._define(operands[1], opcode, of_type, *self._with_meanings(opcode, operands[2:]))
        elif opcode == _OP_VARIABLE:
            meaning = self._define(operands[1], opcode, self._meanings.get(operands[0], 0))
            if operands[2] not in _OWN_STORAGE:
                self.interface[meaning, self._names.get(operands[1])] += 1

    def _read_code(self, opcode: int, operands: list[int]) -> None:
        if opcode in (_OP_LINE, _OP_NO_LINE) or (opcode == _OP_EXTENDED and operands[2] != self._glsl):
            return
        function, ids = 0, operands if opcode in _WITH_ONLY_IDS else operands[_SURE_IDS.get(opcode, slice(0))]
        if opcode == _OP_EXTENDED:
            function, ids = operands[3], operands[4:]
        self.code[opcode, function, len(operands), *sorted(self._meanings.get(each, 0) for each in ids)] += 1


def essence_of_spirv(spirv: bytes) -> object:
    """The interface, and a count of the instructions by their opcodes and the constants and variables that they use."""
    module = _Module(spirv)
    return module.interface, module.code

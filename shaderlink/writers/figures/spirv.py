"""Counts the figures of a SPIR-V module. The numbers are those of Khronos's `spirv.core.grammar.json`."""

from __future__ import annotations

from array import array

from shaderlink.writers.figures import IN_CODE, Figures
from shaderlink.writers.spirv.instructions import instructions_of

_IMPORT, _EXTENDED, _CONSTANT, _SPEC_CONSTANT, _FUNCTION, _VARIABLE, _DECORATE = 11, 12, 43, 50, 54, 59, 71
_BOOL, _INT, _FLOAT, _VECTOR, _MATRIX, _ARRAY, _RUNTIME_ARRAY, _STRUCT, _POINTER = 20, 21, 22, 23, 24, 28, 29, 30, 32
_BRANCH_CONDITIONAL, _SWITCH = 250, 251
# OpLine, OpNoLine, OpFunction, OpFunctionParameter, OpFunctionEnd, OpLoopMerge, OpSelectionMerge and OpLabel.
_NOT_EXECUTED = (8, 317, 54, 55, 56, 246, 247, 248)
_TEXTURE = {*range(87, 100), *range(305, 316), 320, 5283}  # The OpImage instructions that sample, read or write.
_ATOMIC = {*range(227, 243), 318, 319, 5614, 5615, 6035}
_POINTER_OPERANDS = {61: (2,), 62: (0,), 63: (0, 1)}  # Of OpLoad, OpStore and OpCopyMemory.
_FROM_A_POINTER = (65, 66, 67, 70, 83)  # The access chains, and OpCopyObject.
_WORKGROUP, _PRIVATE, _IN_FUNCTION, _STORAGE_BUFFER, _PHYSICAL_BUFFER = 4, 6, 7, 12, 5349  # Storage classes.
_ENTRY_POINT, _TASK_STAGE, _TASK_PAYLOAD = 15, 5364, 5402  # An opcode, an execution model and a storage class.
_BUFFER_BLOCK = 3  # Before SPIR-V 1.3, only this decoration tells a storage buffer from a constant buffer.
_DEBUG_SETS = (b"NonSemantic.Shader.DebugInfo", b"OpenCL.DebugInfo")


class _Counter:
    """Counts the instructions of one module, which must be given in order."""

    def __init__(self) -> None:
        self.figures = dict.fromkeys(IN_CODE, 0)
        self._is_in_code = False
        self._group_shared = {_WORKGROUP}  # Storage classes.
        self._constants: dict[int, int] = {}
        self._sizes: dict[int, int] = {}  # By the id of a type.
        self._targets: dict[int, int] = {}  # By the id of a pointer type, the type that it points to.
        self._debug_sets: set[int] = set()
        self._with_arrays: set[int] = set()
        self._buffer_blocks: set[int] = set()  # The structs that are so decorated, and the arrays of them.
        self._memory_types: set[int] = set()  # The types of pointers to storage buffers and to group-shared memory.
        self._memory: set[int] = set()  # Such pointers.

    def _composite(self, new: int, length: int, parts: list[int]) -> None:
        self._sizes[new] = length * sum(self._sizes.get(each, 0) for each in parts)
        for kind in (self._with_arrays, self._buffer_blocks):
            if not kind.isdisjoint(parts):
                kind.add(new)

    def _declare(self, opcode: int, operands: list[int]) -> None:
        if opcode == _IMPORT and array("I", operands[1:]).tobytes().startswith(_DEBUG_SETS):
            self._debug_sets.add(operands[0])
        elif opcode == _ENTRY_POINT and operands[0] == _TASK_STAGE:
            # The payload is a `groupshared` variable of an amplification shader, but only an input of a mesh shader.
            self._group_shared.add(_TASK_PAYLOAD)
        elif opcode == _DECORATE and operands[1] == _BUFFER_BLOCK:
            self._buffer_blocks.add(operands[0])
        elif opcode in (_CONSTANT, _SPEC_CONSTANT):
            self._constants[operands[1]] = operands[2]
        elif opcode in (_BOOL, _INT, _FLOAT):
            self._sizes[operands[0]] = 4 if opcode == _BOOL else operands[1] // 8
        elif opcode in (_VECTOR, _MATRIX):
            self._composite(operands[0], operands[2], operands[1:2])
        elif opcode in (_ARRAY, _RUNTIME_ARRAY):
            self._composite(operands[0], self._constants.get(operands[-1], 0), operands[1:2])
            self._with_arrays.add(operands[0])
        elif opcode == _STRUCT:
            self._composite(operands[0], 1, operands[1:])
        elif opcode == _POINTER:
            pointer, storage, target = operands
            self._targets[pointer] = target
            if storage in (*self._group_shared, _STORAGE_BUFFER, _PHYSICAL_BUFFER) or target in self._buffer_blocks:
                self._memory_types.add(pointer)

    def _variable(self, target: int, storage: int) -> None:
        if storage in self._group_shared:
            self.figures["groupshared"] += self._sizes.get(target, 0)
        elif storage in (_PRIVATE, _IN_FUNCTION) and target in self._with_arrays:
            self.figures["indexed_local"] += self._sizes[target]

    def _execute(self, opcode: int, operands: list[int]) -> None:
        is_access = any(operands[each] in self._memory for each in _POINTER_OPERANDS.get(opcode, ()))
        self.figures["instructions"] += 1
        self.figures["texture_ops"] += opcode in _TEXTURE
        self.figures["memory_ops"] += is_access or opcode in _ATOMIC
        # A switch without cases always goes one way. The optimizer wraps a function in one to merge its returns.
        self.figures["branches"] += opcode == _BRANCH_CONDITIONAL or (opcode == _SWITCH and len(operands) > 2)

    def add(self, opcode: int, operands: list[int]) -> None:
        self._is_in_code |= opcode == _FUNCTION
        if opcode == _VARIABLE:
            self._variable(self._targets[operands[0]], operands[2])
        elif not self._is_in_code:
            self._declare(opcode, operands)
        elif opcode not in _NOT_EXECUTED and not (opcode == _EXTENDED and operands[2] in self._debug_sets):
            self._execute(opcode, operands)
        # An instruction that gives a value starts with the ids of its type and of that value.
        has_memory_type = (self._is_in_code or opcode == _VARIABLE) and not self._memory_types.isdisjoint(operands[:1])
        if has_memory_type or (opcode in _FROM_A_POINTER and operands[2] in self._memory):
            self._memory.add(operands[1])


def count(spirv: bytes) -> Figures:
    counter = _Counter()
    for opcode, operands in instructions_of(spirv):
        counter.add(opcode, operands)
    return counter.figures

"""Runs a pure function of a DXIL library on the CPU, with llvmlite's JIT."""

import ctypes

import llvmlite.binding as llvm

from shaderlink.ir import Module, written_name
from shaderlink.ir.verify import modern_copy

from support.tree import dxc

C_TYPES = {int: ctypes.c_int32, float: ctypes.c_float}


def callable_from(container, name, result, *parameters):
    module = Module(modern_copy(dxc().disassemble(container)))
    (function,) = (each for each in module.functions if each.is_visible and written_name(each.name) == name)
    module.rename({function.name: "under_test"})
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    parsed = llvm.parse_assembly(str(module))
    parsed.triple = llvm.get_process_triple()
    engine = llvm.create_mcjit_compiler(parsed, llvm.Target.from_default_triple().create_target_machine())
    engine.finalize_object()
    compiled = ctypes.CFUNCTYPE(C_TYPES[result], *map(C_TYPES.get, parameters))(
        engine.get_function_address("under_test")
    )
    compiled.engine = engine
    return compiled

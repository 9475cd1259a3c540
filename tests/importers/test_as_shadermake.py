"""`shaderlink-shadermake` writes the files that the real ShaderMake wrote, with the bytes that its commands give."""

import functools
import json
import struct
import sys

import pytest

from shaderlink.dxil.container import read_parts

from support.oracle import compile_directly, compile_with_slang
from support.shadermake_record import CALLS, RECORD, contents, words_of, write_files
from support.tree import run, without_digest

ANSWERS = json.loads(RECORD.read_text())
TEXT_OPCODES = (2, 3, 7, 330)  # SPIR-V's OpSourceContinued, OpSource, OpString and OpModuleProcessed.


def without_paths(shader):
    """Debug information holds the command line, whose paths are absolute under ShaderMake."""
    if shader.startswith(b"DXBC"):
        return {name: name == "ILDB" or part for name, part in read_parts(shader).items()}
    instructions, start = [], 20
    while start < len(shader):
        opcode, words = struct.unpack_from("<HH", shader, start)
        instructions.append(opcode if opcode in TEXT_OPCODES else shader[start : start + 4 * words])
        start += 4 * words
    return instructions


def test_the_calls_have_every_option_of_shadermake():
    assert len(ANSWERS["options"]) > 40
    given = {word for call in CALLS for word in words_of(call)}
    assert set(ANSWERS["options"]) - given == {"--help", "--compiler"}  # test_shadermake.py has the compiler.


@pytest.mark.parametrize("call", [each for each in CALLS if "DXBC" not in each])  # wine_fxc.py has the others.
def test_a_call(tree, call):
    write_files(tree.root)
    run(sys.executable, "-c", "from shaderlink.cli.shadermake import run; run()", *words_of(call), cwd=tree.root)
    comparable = without_paths if "PDB" in call else without_digest

    @functools.cache
    def compiled(command):
        *arguments, source = command.split()
        if "-profile" in arguments:
            return comparable(compile_with_slang(tree.root / "src", *arguments, source))
        result = compile_directly(tree.root / "src", source, *arguments)
        assert result.ok, result.messages
        return comparable(result.output)

    assert {
        name: (opening, [(key, comparable(shader)) for key, shader in shaders])
        for name, (opening, shaders) in contents(tree.out).items()
    } == {
        name: (opening, [(key, compiled(command)) for key, command in shaders])
        for name, (opening, shaders) in ANSWERS[call].items()
    }

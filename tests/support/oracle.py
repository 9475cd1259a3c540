"""DXC called directly: the reference for bytes and messages. It shares no code with shaderlink's own binding."""

import contextlib
import ctypes
import functools
import tempfile
import uuid
from ctypes import byref, c_char_p, c_int32, c_size_t, c_uint32, c_void_p, c_wchar_p
from pathlib import Path
from typing import NamedTuple

from shaderlink.compilers.dxc.discovery import find as find_dxc
from shaderlink.compilers.slang.discovery import find as find_slang

COMPILER = "73e22d93-e6ce-47f3-b5bf-f0664f39c1b0"
UTILS = "6245d6af-66e0-48fd-80b4-4d271796748c", "4605c4cb-2019-492a-ada4-65f20bb7d67f"
LINKER = "ef6a8087-b0ea-4d56-9e45-d07e1a8b7806", "f1b5be2a-62dd-4327-a1c2-42ac1e1e78e6"
UTF8 = 65001


class Result(NamedTuple):
    ok: bool
    output: bytes
    messages: str


class Buffer(ctypes.Structure):
    _fields_ = (("data", c_char_p), ("size", c_size_t), ("encoding", c_uint32))


def guid(text):
    return uuid.UUID(text).bytes_le


def call(this, slot, *arguments, returns=c_int32):
    table = ctypes.cast(this, ctypes.POINTER(ctypes.POINTER(c_void_p)))[0]
    return ctypes.CFUNCTYPE(returns, *[c_void_p] * (len(arguments) + 1))(table[slot])(this, *arguments)


def get(this, slot, *arguments):
    call(this, slot, *arguments, byref(out := c_void_p()))
    return out


def wide(words):
    return (c_wchar_p * len(words))(*words), len(words)


@functools.cache
def library():
    return [ctypes.CDLL(each) for each in reversed(find_dxc().files)][-1]


def create(class_id, interface_id):
    out = c_void_p()
    assert library().DxcCreateInstance(guid(class_id), guid(interface_id), byref(out)) == 0
    return out


shared = functools.cache(create)


def blob(data, encoding=0):
    return get(shared(*UTILS), 6, data, len(data), encoding)


def taken(held):
    if not held:
        return b""
    data = ctypes.string_at(call(held, 3, returns=c_void_p), call(held, 4, returns=c_size_t))
    call(held, 2)
    return data


def result_of(operation):
    if not operation:
        return Result(False, b"", "")
    call(operation, 3, byref(status := c_int32()))
    lines = taken(get(operation, 5)).rstrip(b"\0").decode(errors="replace").replace("\r\n", "\n").split("\n")
    messages = "\n".join(each for each in lines if "will not be signed" not in each).strip("\n")
    output = b"" if status.value else taken(get(operation, 4))
    call(operation, 2)
    return Result(not status.value, output, messages)


@contextlib.contextmanager
def files_in(root, binary):
    """An include handler that hands over each file's own bytes. DXC reads some files itself, from the current folder."""

    def load(_this, name, out):
        path = Path(ctypes.wstring_at(name))
        found = blob(path.read_bytes(), 0 if path.name in binary else UTF8).value if path.is_file() else None
        c_void_p.from_address(out).value = found
        return 0 if found else -1

    method = ctypes.CFUNCTYPE(c_int32, c_void_p, c_void_p, c_void_p)
    methods = [method(lambda *_: -1), method(lambda *_: 1), method(lambda *_: 1), method(load)]
    table = (c_void_p * 4)(*(ctypes.cast(each, c_void_p) for each in methods))
    with contextlib.chdir(root):
        yield byref(c_void_p(ctypes.addressof(table)))


def compile_directly(root, source, *arguments, binary=()):
    """`binary` names the files that are not text."""
    text, compiler = Path(root, source).read_bytes(), shared(COMPILER, "228b4687-5a6a-4730-900c-9702b2203f54")
    with files_in(root, binary) as handler:
        inputs = (byref(Buffer(text, len(text), UTF8)), *wide([source, *arguments]), handler)
        return result_of(get(compiler, 3, *inputs, guid("58346cda-dde7-4497-9461-6f87af5e0659")))


def compile_as_the_program(root, source, profile, *arguments, entry="main", defines=()):
    """Through IDxcCompiler::Compile, the older call that the `dxc` program makes."""
    compiler = shared(COMPILER, "8c210bf3-011f-4422-8d70-6f9acb8db617")
    with files_in(root, ()) as handler:
        names = map(c_wchar_p, (source, entry, profile))
        text, pairs = blob(Path(source).read_bytes(), UTF8), wide([each for pair in defines for each in pair])[0]
        return result_of(get(compiler, 3, text, *names, *wide(arguments), pairs, len(defines), handler))


def side_outputs(root, source, *arguments):
    """The PDB, the shader hash, the reflection and the root signature that a compile hands over, by their options."""
    text, compiler = Path(root, source).read_bytes(), shared(COMPILER, "228b4687-5a6a-4730-900c-9702b2203f54")
    with files_in(root, ()) as handler:
        inputs = (byref(Buffer(text, len(text), UTF8)), *wide([source, *arguments]), handler)
        operation = get(compiler, 3, *inputs, guid("58346cda-dde7-4497-9461-6f87af5e0659"))
    found = {}
    for option, kind in (("Fd", 3), ("Fsh", 4), ("Fre", 8), ("Frs", 9)):
        call(operation, 7, kind, guid("8ba5fb08-5195-40e2-ac58-0d989c3a0102"), byref(out := c_void_p()), None)
        found[option] = taken(out)
    return found


def read_with_pdb_utils(data):
    """The shader hash and the sources that IDxcPdbUtils2, through which PIX reads, finds in a PDB or a container."""
    reader = create("54621dfb-f2ce-457e-ae8c-ec355faeec7c", "4315d938-f369-4f93-95a2-252017cc3807")
    assert call(reader, 3, blob(data)) == 0
    call(reader, 4, byref(count := c_uint32()))
    return taken(get(reader, 20)), [taken(get(reader, 5, index)).rstrip(b"\0") for index in range(count.value)]


def link_directly(libraries, entry, profile, *arguments):
    linker = create(*LINKER)
    for name, container in libraries.items():
        held = blob(container)
        assert call(linker, 3, c_wchar_p(name), held) == 0
        call(held, 2)
    result = result_of(get(linker, 4, c_wchar_p(entry), c_wchar_p(profile), *wide(list(libraries)), *wide(arguments)))
    call(linker, 2)
    return result


@functools.cache
def slang():
    api = ctypes.CDLL(find_slang().files[0])
    api.spCreateSession.restype = api.spCreateCompileRequest.restype = c_void_p
    api.spGetDiagnosticOutput.restype = c_char_p
    return api, c_void_p(api.spCreateSession(None))


def compile_with_slang(root, *arguments):
    """What Slang makes by itself, of its own files, calling DXC where the target is DXIL."""
    api, session = slang()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(root):
        Path(folder, "libdxcompiler.so").symlink_to(find_dxc().files[0])
        is_whole = any(each == "spirv" or each.startswith("lib_") for each in arguments)
        words = [each.encode() for each in (*arguments, *["-whole-program"] * is_whole, "-dxc-path", folder)]
        request, out = c_void_p(api.spCreateCompileRequest(session)), c_void_p()
        status = api.spProcessCommandLineArguments(request, (c_char_p * len(words))(*words), len(words))
        assert (status or api.spCompile(request)) == 0, api.spGetDiagnosticOutput(request)
        if is_whole:
            api.spGetTargetCodeBlob(request, 0, byref(out))
        else:
            api.spGetEntryPointCodeBlob(request, 0, 0, byref(out))
        return taken(out)


class TypeDescription(ctypes.Structure):
    """D3D12_SHADER_TYPE_DESC."""

    _fields_ = (
        *((name, c_uint32) for name in ("kind", "type", "rows", "columns", "elements", "members", "offset")),
        ("name", c_char_p),
    )


def reflect_directly(container):
    """By buffer, its size and its variables as ID3D12ShaderReflection gives them: (name, offset, description, members)."""
    interface = guid("5a58797d-a72c-478d-8ba2-efc6b0efe88e")
    reflection = get(shared(*UTILS), 13, byref(Buffer(container, len(container), 0)), interface)

    def member(name, of_type, base=0):
        call(of_type, 0, byref(description := TypeDescription()))
        inner = [
            member(call(of_type, 3, index, returns=c_char_p), call(of_type, 1, index, returns=c_void_p))
            for index in range(description.members)
        ]
        return name.decode(), base + description.offset, description, inner

    buffers, raw = {}, ctypes.create_string_buffer(256)
    for index in range(100):
        if call(buffer := call(reflection, 4, index, returns=c_void_p), 0, raw):
            return buffers
        name, (_, count, size) = c_char_p.from_buffer(raw).value.decode(), (c_uint32 * 3).from_buffer_copy(raw, 8)
        buffers[name] = size, []
        for position in range(count):
            call(variable := call(buffer, 1, position, returns=c_void_p), 0, raw)
            own_name, start = c_char_p.from_buffer(raw).value, c_uint32.from_buffer(raw, 8).value
            buffers[name][1].append(member(own_name, call(variable, 1, returns=c_void_p), start))

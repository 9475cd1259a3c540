"""Serves the calls that an engine makes to the stand-in. Each word and name in these messages is a `wchar_t` string:

    stand-in: "compile 1" library validator interface source word*
    server:   "load" name                       as often as DXC would call the include handler
    stand-in: "file" text | "absent"
    server:   "note" text                       to print, if there is a warning about the cache
    server:   "done" u32:status u32:primary kind_by_index (u32:kind u32:code_page data name)*

The interface is "old without PDB" if the engine calls IDxcCompiler or IDxcCompiler2 and does not take the PDB, since
DXC then embeds it. For any other call it is "current".
"""

from __future__ import annotations

import os
import sys
from typing import NamedTuple

import msgspec

from shaderlink.cache.statistics import NOT_SERVED
from shaderlink.compilers.arguments import Argument, Arguments, parse
from shaderlink.compilers.call import Call, CompileError
from shaderlink.compilers.discovery import Installation
from shaderlink.compilers.dxc import whole_result
from shaderlink.compilers.dxc.program import EMBEDS_DEBUG_INFORMATION
from shaderlink.compilers.dxc.whole_result import ERRORS, Output, WholeResult
from shaderlink.compilers.result import FAILED
from shaderlink.diagnostics import BuildError, as_error
from shaderlink.hlsl.source.text import SourceText
from shaderlink.run.pool import CrashError
from shaderlink.server.channel import as_field
from shaderlink.server.client_view import Client
from shaderlink.service.context import Context, Tally
from shaderlink.service.service import Service
from shaderlink.sources.handler import HandlerFiles
from shaderlink.sources.snapshot import Snapshot

_WIDE = "utf-16-le" if sys.platform == "win32" else "utf-32-le"
_UTF8 = 65001
_UNNAMED_SOURCE = "hlsl.hlsl"
# These options only name an output, so they stay out of the keys.
_KIND_NAMED_BY = {
    "Fo": whole_result.OBJECT,
    "Fe": whole_result.ERRORS,
    "Fre": whole_result.REFLECTION,
    "Frs": whole_result.ROOT_SIGNATURE,
    "Fsh": whole_result.HASH,
}
_MOST_BYTES_KEPT = 32 * 2**20


class _NotServedError(Exception):
    """Says why a call goes to the real library."""


class Request(NamedTuple):
    """One call of `Compile`."""

    dxc: Installation
    may_embed_pdb: bool
    source: bytes
    words: tuple[str, ...]


class _CallWithShape(Call, frozen=True):
    """A call whose key also has the shape of its source: a digest that ignores comments and layout.

    Engines give many sources one name, or none. With one key for all of them, they would compile one at a time, and
    the cache would remember only the last few.
    """

    shape: bytes = b""


def read_request(fields: list[bytes]) -> Request:
    library, validator, interface, source, *words = fields
    paths = (each.decode(_WIDE) if sys.platform == "win32" else os.fsdecode(each) for each in (library, validator))
    dxc = Installation("the stand-in", filter(None, paths))
    return Request(dxc, interface == b"old without PDB", source, tuple(each.decode(_WIDE) for each in words))


class Texts:
    """The texts of earlier requests. Shaders share headers, and comparing one is quicker than scanning it again."""

    def __init__(self) -> None:
        self._by_name: dict[str | bytes, SourceText] = {}
        self._size = 0

    def of_source(self, data: bytes) -> SourceText:
        """Sources may share a name, so each is found by its own bytes."""
        return self.of(data, data)

    def of(self, name: str | bytes, data: bytes) -> SourceText:
        data = data.removesuffix(b"\0")
        if (text := self._by_name.get(name)) and text.data == data:
            return text
        if b"\0" in data or data.startswith((b"\xfe\xff", b"\xff\xfe")):
            raise _NotServedError("a source is not UTF-8")
        if self._size > _MOST_BYTES_KEPT:
            self._by_name, self._size = {}, 0
        self._size += len(data)
        text = self._by_name[name] = SourceText(data)
        return text


def _can_serve(argument: Argument, arguments: Arguments) -> bool:
    if argument.words in (("-",), ("/spirv",)):  # To DXC, these name a source: the standard input, and a file.
        return False
    if argument.option is None:  # The words after an option that we do not know may be its values, or the source.
        return len(argument.words) == 1
    if argument.name == "encoding":
        return argument.values == ("utf8",)
    if argument.name == "I":  # DXC on Linux drops a folder whose name is not ASCII, but our workers would search it.
        return sys.platform == "win32" or "".join(argument.values).isascii()
    if argument.name in _KIND_NAMED_BY:
        return argument.name in ("Fo", "Fe") or not arguments.is_spirv  # DXC rejects the others for SPIR-V.
    # An option that a config refuses gives no shader. A file that an option names is not loaded by the preprocessor, so
    # the handler would get that call out of order.
    return argument.name in ("T", "E", "Fd") or not (argument.option.refusal or argument.option.reads == "file")


def _call_for(words: tuple[str, ...], source: SourceText) -> tuple[Call, dict[int, str]]:
    """The call, and for each kind of output the name that the arguments give it."""
    arguments = parse("", words)
    for each in arguments.items:
        if each.lacks_values or not each.words[0] or not _can_serve(each, arguments):
            raise _NotServedError(f"the argument {each.words[0]}")
    sources = [each.words[0] for each in arguments.items if each.is_input] or [_UNNAMED_SOURCE]
    profiles, entries = arguments.values("T"), arguments.values("E") or ("main",)
    if not (len(sources) == len(profiles) == len(entries) == 1 and entries[0]):
        raise _NotServedError("the arguments do not name one source, one profile and one entry point")
    if arguments.rereads_sources:
        raise _NotServedError("DXC reads the sources from the disk for SPIR-V's debug information")
    # Debug information holds the arguments, so they must stay word for word.
    left_out = () if arguments.has("Zi", "Zs") else ("T", "E", "I", *_KIND_NAMED_BY)
    kept = tuple(
        word for each in arguments.items if not each.is_input and each.name not in left_out for word in each.words
    )
    names = {_KIND_NAMED_BY[each.name]: each.values[0] for each in arguments.items if each.name in _KIND_NAMED_BY}
    call = _CallWithShape(
        "dxc", sources[0], profiles[0], entries[0], (), arguments.values("I"), kept, None, "engine", source.shape
    )
    return call, names


def _fields_of(result: WholeResult, status: int = 0) -> list[bytes]:
    outputs = (
        (as_field(kind), as_field(each.code_page), each.data, each.name) for kind, each in result.outputs.items()
    )
    return [as_field(status), as_field(result.primary_kind), result.kinds_by_index, *sum(outputs, ())]


def _failure(error: BuildError) -> list[bytes]:
    outputs = {whole_result.OBJECT: Output(0, b""), ERRORS: Output(_UTF8, f"{as_error(error)}\n\0".encode())}
    return _fields_of(WholeResult(whole_result.OBJECT, bytes(outputs), outputs), FAILED)


def _compile(service: Service, request: Request, client: Client, texts: Texts) -> list[bytes] | None:
    def load(name: str) -> SourceText | None:
        answer = client.ask(b"load", name.encode(_WIDE))
        return texts.of(name, answer[1]) if answer[0] == b"file" else None

    arguments, source = parse("", request.words), texts.of_source(request.source)
    embeds_pdb = request.may_embed_pdb and arguments.has("Zi") and not arguments.has("Qembed_debug", "Qstrip_debug")
    call, names = _call_for((*request.words, "-Qembed_debug") if embeds_pdb else request.words, source)
    files, tally = Snapshot(HandlerFiles(source, load)), Tally()
    try:
        artifact = service.steps(Context(call.source, files, client.is_gone), tally).compile(call)
    except CompileError:
        return None  # Failures are not cached, and the real library gives exactly the result that the engine expects.
    except CrashError as error:  # The real library would crash the engine, or never return.
        return _failure(error)
    except BuildError:
        raise _NotServedError("shaderlink met an error of its own") from None
    result = msgspec.msgpack.decode(artifact.binary, type=WholeResult)
    if result.place_of_messages is None:
        raise _NotServedError("its messages are not one piece of UTF-8")
    result.put_in(tally.printed())
    if embeds_pdb:
        result.outputs[ERRORS].data = f"{EMBEDS_DEBUG_INFORMATION}\n".encode() + result.outputs[ERRORS].data
    for kind in names.keys() & result.outputs.keys():
        result.outputs[kind].name = f"{names[kind]}\0".encode(_WIDE) if names[kind] else b""
    return _fields_of(result)


def compile_request(service: Service, request: Request, client: Client, texts: Texts) -> list[bytes] | None:
    """The fields of a result. None if the real library is to compile."""
    try:
        return _compile(service, request, client, texts)
    except _NotServedError as error:
        service.cache.statistics.count(f"{NOT_SERVED}{error}")
        return None

"""All that an IDxcResult holds, so that the stand-in can give an engine the same."""

from __future__ import annotations

from ctypes import byref, c_int32, c_uint32, c_void_p

from msgspec import Struct

from shaderlink.compilers.com import Interface, guid, take_bytes

OBJECT, ERRORS, PDB, HASH, REFLECTION, ROOT_SIGNATURE, REMARKS = 1, 2, 3, 4, 8, 9, 11  # Some kinds of output.
BLOB = guid("8ba5fb08-5195-40e2-ac58-0d989c3a0102")
GET_OUTPUT = 7
_BLOB_ENCODING = guid("7241d424-2646-4191-97c0-98e96e42fc68")
_GET_ENCODING, _HAS_OUTPUT, _KIND_BY_INDEX, _PRIMARY_KIND = 5, 6, 9, 10
_KINDS = 32  # DXC 1.9 has 13.


class Output(Struct, array_like=True):
    """One blob of a result."""

    code_page: int
    data: bytes
    name: bytes = b""  # The name is kept as DXC gives it, in `wchar_t`s.


class WholeResult(Struct):
    """A result whose status is a success."""

    primary_kind: int
    kinds_by_index: bytes  # What GetOutputByIndex gives. It has gaps, so it cannot be made again from `outputs`.
    outputs: dict[int, Output]  # By kind.
    # The messages are cut out of the ERRORS output and cached separately, since an edit may change their line numbers.
    # This is the offset in that output at which they are put back.
    place_of_messages: int | None = None

    def cut_out(self, messages: str) -> None:
        """Remove the messages from the ERRORS output. If they are not there in one piece, nothing changes."""
        errors, encoded = self.outputs.get(ERRORS), messages.encode()
        if errors and (place := errors.data.find(encoded)) >= 0:
            errors.data, self.place_of_messages = errors.data[:place] + errors.data[place + len(encoded) :], place

    def put_in(self, messages: str) -> None:
        errors, place = self.outputs[ERRORS], self.place_of_messages
        errors.data = errors.data[:place] + messages.encode() + errors.data[place:]


def _code_page_of(blob: Interface) -> int:
    if (encoded := blob.get(0, _BLOB_ENCODING)) is None:
        return 0
    with encoded:
        encoded.call(_GET_ENCODING, byref(is_known := c_int32()), byref(code_page := c_uint32()))
    return code_page.value if is_known.value else 0


def read_whole_result(result: Interface) -> WholeResult:
    outputs = {}
    for kind in (each for each in range(_KINDS) if result.call(_HAS_OUTPUT, each)):
        if blob := result.get(GET_OUTPUT, kind, BLOB, trailing=[byref(name := c_void_p())]):
            own_name = take_bytes(Interface(name.value)) if name.value else b""
            outputs[kind] = Output(_code_page_of(blob), take_bytes(blob), own_name)
    kinds = bytes(result.call(_KIND_BY_INDEX, index) for index in range(_KINDS))
    return WholeResult(result.call(_PRIMARY_KIND), kinds, outputs)

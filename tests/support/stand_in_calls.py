"""Files and calls for `calling_engine.cpp`, which Linux and Windows both hold against the real library."""

PADDING = "".join(f"struct Spare{n} {{ float4 first_of_its_members, second_of_its_members; }};\n" for n in range(100))
HEADER = f"""#pragma once
#include "../common.hlsli"
#if __has_include("optional.hlsli")
#endif
#ifndef N
#define N 1
#endif
#define ROOT "CBV(b0)"
{PADDING}float used() {{ return N * common(); }}
float unused() {{ return 3; }}
"""
SOURCE = '#include "h.hlsli"\n#include "h.hlsli"\nfloat4 main() : SV_Target { return used(); }\n'
FILES = {
    "a.hlsl": SOURCE.encode(),
    "inc/h.hlsli": HEADER.encode(),
    "common.hlsli": b"float common() { return 2; }",
    "twice.hlsl": b'#include "common.hlsli"\n' + SOURCE.encode(),
    "warns.hlsl": f"{SOURCE}float2 cut(float3 v) {{ return v; }}".encode(),
    "fails.hlsl": f"{SOURCE}nonsense".encode(),
    "inner.hlsl": b"float4 main() : SV_Target { return 1; }",
    "marked.hlsl": f"{SOURCE}// caf\xe9".encode("utf-8-sig"),
    "latin.hlsl": f"{SOURCE}float2 cut(float3 v) {{ return v; }} // caf\xe9".encode("latin-1"),
    "ended.hlsl": f"{SOURCE}\0".encode(),
    "wide.hlsl": "float4 main() : SV_Target { return 1; }".encode("utf-16"),
}


def call(*words, interface="current", handler="plain", code_page=0, file="a.hlsl"):
    named = (file, "-T", "ps_6_0") if interface in ("current", "extended", "timed") else ()
    return "\t".join([interface, handler, str(code_page), file, *named, "-I", "inc", *words])


SERVED = [
    call(),
    call("-E", "main", "/DN=5", "-O1", code_page=65001),
    call(
        "-Fo", "a.dxil", "-Fre", "a.refl", "-Fsh", "a.hash", "-Fe", "a.log", "-Frs", "a.root", "-rootsig-define", "ROOT"
    ),
    call("-Frs", "a.root", "-Qstrip_reflect"),
    call("-spirv"),
    call("-Zi", "-Qembed_debug", "-Fo", "a.dxil"),
    call("-Zi", "-Qstrip_debug", "-Fd", "a.pdb"),
    call("-Zs"),
    call("-Zi"),
    call().replace("\ta.hlsl\t-T", "\t-T"),  # The source has no name.
    call("-Zi", "-Qembed_debug").replace("\ta.hlsl\t-T", "\t-T"),
    call("-Zi", "-Qembed_debug", "a.hlsl").replace("\ta.hlsl\t-T", "\t-T"),
    call(handler="null"),
    call(handler="once", file="twice.hlsl"),
    call("-DN=3", handler="empty", file="twice.hlsl"),
    call(handler="bare", file="marked.hlsl"),
    call(handler="nested"),
    call(handler="none", file="inner.hlsl"),
    call(file="warns.hlsl"),
    call(file="marked.hlsl"),
    call(file="ended.hlsl"),
    call(interface="old"),
    call("-Zi", interface="old", file="warns.hlsl"),
    call("-Zi", interface="old"),
    call("-Zi", "-Qstrip_debug", interface="debug"),
    call(interface="debug"),
]
PASSED_ON = [
    call(file="fails.hlsl"),
    call(file="fails.hlsl", handler="pinned"),
    call(file="twice.hlsl"),
    call(file="latin.hlsl"),
    call(handler="none"),
    call("-P"),
    call("-nologo"),
    call("/spirv", "a.hlsl").replace("\ta.hlsl\t-T", "\t-T"),
    call("-").replace("\ta.hlsl\t-T", "\t-T"),
    call("-nonsense"),
    call("-setrootsignature", "common.hlsli"),
    call("-Zi", "-spirv", handler="none", file="inner.hlsl"),
    call(interface="extended"),
    call(interface="preprocess"),
]
EITHER = [call(file="wide.hlsl"), call(file="wide.hlsl", code_page=1200), call(file="latin.hlsl", code_page=1252)]

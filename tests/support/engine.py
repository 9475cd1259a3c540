"""The engine in this process, with every result held against DXC called directly. It is quick, since no worker starts."""

import functools
import shutil
import tempfile

import pytest

from shaderlink.diagnostics import BuildError, as_error
from shaderlink.job import Job, Settings
from shaderlink.service.context import Context, Tally
from shaderlink.service.service import Service
from shaderlink.sources.disk import DiskFiles
from shaderlink.sources.snapshot import Snapshot

from support.oracle import compile_directly
from support.tree import arguments_of, cache_of_compiler_digests, without_digest

# With so much unreached code, a shader is compiled as its slice.
PADDING = f"float padding(float {'x' * 2500}) {{ return {'x' * 2500}; }}\n"


def kernel(value="x", before=""):
    entry = "[numthreads(1, 1, 1)] void main(uint i : SV_GroupIndex)"
    return f"{before}\nRWBuffer<float> Out;\n{entry} {{ float x = Out[i]; Out[i] = {value}; }}\n"


class Engine:
    """An empty cache over a tree."""

    def __init__(self, tree, *args, profile="cs_6_6"):
        self.tree, self.job = tree, functools.partial(Job, name="a", stem="a", profile=profile, args=args)
        self.settings = Settings(cache_dir=tempfile.mkdtemp(dir=tree.root.parent))
        shutil.copytree(cache_of_compiler_digests(), self.settings.cache_dir, dirs_exist_ok=True)
        self.compiles = 0

    def compile(self, source="a.hlsl", **keys):
        """Returns DXC's own result, once ours is seen to have its verdict, its messages and its bytes."""
        job, tally = self.job(source=source, **keys), Tally()
        try:
            context = Context(source, Snapshot(DiskFiles(str(self.tree.root))))
            # A service that has seen a slice draw a message leaves out the next few, which would hide a fault.
            with Service(self.settings, pytest.fail, in_process=True) as service:
                ours = True, without_digest(service.produce(job, (), context, tally).binary), tally.printed()
        except BuildError as error:
            ours = False, b"", tally.printed(as_error(error))
        theirs = compile_directly(self.tree.root, source, *arguments_of(job))
        assert (ours[0], ours[2]) == (theirs.ok, theirs.messages)
        assert ours[1] == without_digest(theirs.output)
        self.compiles = tally.compiles
        return theirs

    def with_header(self, header, value="x", source="a.hlsl"):
        files = {"h.hlsli": PADDING + header, source: kernel(value, '#include "h.hlsli"')}
        self.tree.write({name: text.encode() for name, text in files.items()})
        return self.compile(source)


def results_through_an_edit(tree, header, old, new, value="x", args=(), profile="cs_6_6"):
    """DXC's results with `old` and with `new` for each `@` in a header. Ours are held against them in both orders.

    A second source of the same text finds all that it does not reach checked, and so is compiled as its slice.
    """
    for fills in ((new, old), (old, new)):
        engine, results = Engine(tree, *args, profile=profile), []
        for fill in fills:
            results.append(engine.with_header(header.replace("@", fill), value))
            engine.with_header(header.replace("@", fill), value, f"copy{len(results)}.hlsl")
    return results


def assert_as_dxc(tree, *arguments):
    """Builds, and expects DXC's own verdict, bytes and messages."""
    report, expected = tree.try_build(), compile_directly(tree.root, "a.hlsl", "-T", "ps_6_0", "-E", "main", *arguments)
    assert (report.ok, report.shaders[0].messages) == (expected.ok, expected.messages)
    assert not expected.ok or without_digest(tree.output()) == without_digest(expected.output)
    return report

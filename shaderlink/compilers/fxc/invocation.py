"""One run of FXC over a Call: the search for its includes, and its messages."""

from __future__ import annotations

import codecs
import posixpath
import re
from collections.abc import Callable

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.call import Call
from shaderlink.compilers.fxc.library import Source, SourceFile
from shaderlink.compilers.includes import Includes
from shaderlink.compilers.result import Result
from shaderlink.hlsl.source.messages import clean_path

_PRAGMA_ONCE = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
# The file name that opens a message. FXC writes `a.hlsl(3,5-9): `, and vkd3d writes `a.hlsl:3:5: `.
_FILE_NAME = re.compile(r"^.+?(?=\(\d+(?:,\d+(?:-\d+)?)?\): |:\d+:\d+: )", re.MULTILINE)


def run_fxc(
    call: Call,
    includes: Includes,
    run: Callable[[Source], Result],
    *,
    honours_pragma_once: bool = False,
    rewrite: Callable[[bytes], bytes] = bytes,
) -> Result:
    """Call `run` on the source, with includes searched as DXC does it, so that DXIL and DXBC read the same files.

    FXC's library has no search of its own. `rewrite` edits the text of each file before FXC sees it.
    """
    # The paths that each name in an #include led to. FXC's messages give only that name.
    paths: dict[str, dict[str, None]] = {}

    def opened(path: str, text: bytes, folders: tuple[str, ...]) -> SourceFile:
        text = rewrite(text.removeprefix(codecs.BOM_UTF8))  # FXC takes the mark for an illegal character.
        if honours_pragma_once:  # `includes` then serves a repeated file empty, and FXC would warn of the pragma.
            text = _PRAGMA_ONCE.sub(b"", text)
        return SourceFile(text, (posixpath.dirname(path), *folders))

    def include(name: str, folders: tuple[str, ...], is_system: bool) -> SourceFile | None:
        searched = (*call.include_dirs, *folders) if is_system else (*folders, *call.include_dirs)
        is_absolute = re.match(r"[/\\]|[A-Za-z]:", name)
        for path in dict.fromkeys(clean_path(name if is_absolute else f"{each or '.'}/{name}") for each in searched):
            if (text := includes.load(path, mends_pragma_once=honours_pragma_once)) is not None:
                paths.setdefault(name, {})[path] = None
                return opened(path, text, folders)
        return None

    def path_of(match: re.Match[str]) -> str:
        """Our path for the file name in a message. FXC gives the source's as absolute, and an include's as written."""
        is_source = posixpath.basename(clean_path(match[0])) == posixpath.basename(call.source)
        return " or ".join(paths.get(match[0], [call.source if is_source else match[0]]))

    defines = dict((*call.defines, *parse(call.profile, call.args).defines))
    result = run(Source(call.source, opened(call.source, includes.source, ()), tuple(defines.items()), include))
    messages = includes.messages(_FILE_NAME.sub(path_of, result.messages.replace("\r\n", "\n")))
    return result._replace(ok=result.ok and not includes.problems, messages=messages)


def has_pragma_once(includes: Includes) -> bool:
    return any(each.is_included_once for each in includes.texts.values())

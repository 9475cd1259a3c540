"""One run of FXC over a Call: the search for its includes, and its messages."""

from __future__ import annotations

import codecs
import posixpath
import re
from collections.abc import Callable

from shaderlink.compilers.arguments import parse
from shaderlink.compilers.call import Call
from shaderlink.compilers.fxc.library import Opened, Source
from shaderlink.compilers.includes import Includes
from shaderlink.compilers.result import Result
from shaderlink.hlsl.source.messages import clean_path

_PRAGMA_ONCE = re.compile(rb"^[ \t]*#[ \t]*pragma[ \t]+once\b", re.MULTILINE)
_FILE_NAME = re.compile(r"^.+?(?=\(\d+(?:,\d+(?:-\d+)?)?\): |:\d+:\d+: )", re.MULTILINE)  # vkd3d writes the second.


def run_fxc(
    call: Call,
    includes: Includes,
    run: Callable[[Source], Result],
    *,
    honours_pragma_once: bool = False,
    rewrite: Callable[[bytes], bytes] = bytes,
) -> Result:
    """The library leaves the search to its caller. This one is DXC's, so that both targets read the same files."""
    paths: dict[str, dict[str, None]] = {}  # By the name in the #include, which is all that a message gives.

    def opened(path: str, text: bytes, folders: tuple[str, ...]) -> Opened:
        text = rewrite(text.removeprefix(codecs.BOM_UTF8))  # FXC takes the mark for an illegal character.
        return Opened(_PRAGMA_ONCE.sub(b"", text) if honours_pragma_once else text, (posixpath.dirname(path), *folders))

    def include(name: str, folders: tuple[str, ...], is_system: bool) -> Opened | None:
        searched = (*call.include_dirs, *folders) if is_system else (*folders, *call.include_dirs)
        is_absolute = re.match(r"[/\\]|[A-Za-z]:", name)
        for path in dict.fromkeys(clean_path(name if is_absolute else f"{each or '.'}/{name}") for each in searched):
            if (text := includes.load(path, mends_pragma_once=honours_pragma_once)) is not None:
                paths.setdefault(name, {})[path] = None
                return opened(path, text, folders)
        return None

    def path_of(match: re.Match[str]) -> str:
        """FXC makes the source's name absolute."""
        is_source = posixpath.basename(clean_path(match[0])) == posixpath.basename(call.source)
        return " or ".join(paths.get(match[0], [call.source if is_source else match[0]]))

    defines = dict((*call.defines, *parse(call.profile, call.args).defines))
    result = run(Source(call.source, opened(call.source, includes.source, ()), tuple(defines.items()), include))
    messages = includes.messages(_FILE_NAME.sub(path_of, result.messages.replace("\r\n", "\n")))
    return result._replace(ok=result.ok and not includes.problems, messages=messages)


def has_pragma_once(includes: Includes) -> bool:
    return any(each.is_included_once for each in includes.texts.values())

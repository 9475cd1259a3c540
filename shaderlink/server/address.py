"""Which server a client belongs to.

A server gets only those of its first client's variables that shaderlink reads, and serves only clients that have the
same ones. So a request is served with its client's compiler, settings and credentials, though it carries none of them.
"""

from __future__ import annotations

import os
import sys
from _blake2 import blake2b  # It loads much faster than hashlib.

from shaderlink.cache.location import default_folder
from shaderlink.files import PACKAGE_FOLDER, absolute_path
from shaderlink.server.channel import system

_PREFIXES = ("SHADERLINK_", "AWS_", "PYTHON", "LD_", "DYLD_", "LC_", "SSL_CERT_", "WINE")
_NAMES = {"PATH", "HOME", "LANG", "VULKAN_SDK", "HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "ALL_PROXY"}
if sys.platform == "win32":
    _NAMES |= {"SYSTEMROOT", "USERPROFILE", "LOCALAPPDATA", "APPDATA", "PROGRAMFILES(X86)", "WINDOWSSDKVERBINPATH"}
_SEARCHED_FOR_DXC = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH")
_OTHER_LISTS_OF_PATHS = ("PYTHONPATH", "VULKAN_SDK", "SSL_CERT_FILE", "SSL_CERT_DIR")


def cache_folder() -> str:
    return absolute_path(os.path.expanduser(os.environ.get("SHADERLINK_CACHE_DIR", "")) or default_folder())


def _may_hold_dxc(folder: str) -> bool:
    try:
        return any("dxc" in name.lower() for name in os.listdir(folder))
    except OSError:
        return False


def _folders_to_search(value: str) -> list[str]:
    """Drops a relative folder that holds no DXC. Otherwise a `.` on PATH would give each folder its own server."""
    folders = [each.strip('"') for each in value.replace(";", os.pathsep).split(os.pathsep)] if value else []
    relative = [each for each in folders if not (os.path.isabs(each) or each.startswith("$"))]
    if "" in relative and _may_hold_dxc("."):
        raise OSError("an empty entry means the current folder to the loader alone, so no absolute path can replace it")
    return [
        absolute_path(each) if each in relative else each
        for each in folders
        if each not in relative or _may_hold_dxc(each)
    ]


def _is_a_path(name: str, value: str) -> bool:
    if name == "SHADERLINK_REMOTE":
        from shaderlink.cache.address import is_url, lacks_scheme

        return not (is_url(value) or lacks_scheme(value))
    if name == "SHADERLINK_DXC":  # A bare name may mean a program on PATH.
        return bool(os.path.dirname(value)) or os.path.exists(value)
    return name.startswith("AWS_") and name.endswith("_FILE")


def _without_current_folder(name: str, value: str) -> str:
    """The same value for a process in another folder."""
    if name in _SEARCHED_FOR_DXC:
        return os.pathsep.join(_folders_to_search(value))
    if name in _OTHER_LISTS_OF_PATHS:
        return os.pathsep.join(absolute_path(each.strip('"')) for each in value.split(os.pathsep) if each)
    return absolute_path(os.path.expanduser(value)) if value and _is_a_path(name, value) else value


def server_environment() -> dict[str, str]:
    ours = (each for each in os.environ.items() if each[0].startswith(_PREFIXES) or each[0].upper() in _NAMES)
    found = {name: _without_current_folder(name, value) for name, value in sorted(ours)}
    return found | {"SHADERLINK_CACHE_DIR": cache_folder()}


def _digest(described: object) -> str:
    return blake2b(ascii(described).encode(), digest_size=10).hexdigest()


def _inherited_state() -> object:
    """What a server inherits besides its variables. In a sandbox, the same path may lead to another file."""
    os.umask(mask := os.umask(0o077))  # The server creates the files of the cache.
    if sys.platform == "win32":
        return mask
    import resource

    if resource.getrlimit(resource.RLIMIT_CPU)[0] != resource.RLIM_INFINITY:
        raise OSError("a limit on CPU time is meant for one compile, and would end a worker that has done many")
    kinds = (resource.RLIMIT_AS, resource.RLIMIT_DATA, resource.RLIMIT_FSIZE, resource.RLIMIT_STACK)
    views = [os.stat(each) for each in ("/", "/proc/self/ns/mnt") if os.path.exists(each)]
    groups = (os.getegid(), sorted(os.getgroups()))
    return mask, groups, [(each.st_dev, each.st_ino) for each in views], list(map(resource.getrlimit, kinds))


def place_of(environment: dict[str, str]) -> str:
    """The file through which this process reaches its server. Raises OSError if it cannot have one."""
    identity = (sorted(environment.items()), PACKAGE_FOLDER, sys.prefix, sys.version, _inherited_state())
    name = f"{_digest(environment['SHADERLINK_CACHE_DIR'])}-{_digest(identity)}"
    return os.path.join(system.private_folder(), name)


def places_of_this_cache() -> list[str]:
    folder, prefix = system.private_folder(), f"{_digest(cache_folder())}-"
    return [
        os.path.join(folder, name) for name in sorted(os.listdir(folder)) if name.startswith(prefix) and "." not in name
    ]

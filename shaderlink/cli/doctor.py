"""`shaderlink doctor`."""

from __future__ import annotations

import os
import sys
from argparse import Namespace

from shaderlink import __version__, include_dir
from shaderlink.cache.location import default_folder
from shaderlink.cli.status import DONE
from shaderlink.compilers import table
from shaderlink.config.settings import resolve_settings
from shaderlink.diagnostics import ShaderlinkError
from shaderlink.job import Settings
from shaderlink.run.trial_load import why_not_loaded
from shaderlink.service.service import Service


def _state_of(service: Service, name: str) -> str:
    """Where an optional compiler is, or why it cannot be used."""
    try:
        tool = service.toolchain.get(name)
    except ShaderlinkError as error:
        return str(error)
    if why := why_not_loaded(tool):
        return f"refused (from {tool.origin}): {why}"
    return f"{tool.files[0]} (from {tool.origin})"


def doctor(_: Namespace) -> int:
    settings = resolve_settings(Settings(), {})

    def show(name: str, value: str) -> None:
        print(f"{name:13}{value}", flush=True)

    show("shaderlink", f"{__version__} on Python {sys.version.split()[0]}")
    show("cache", settings.cache_dir or default_folder())
    show("pack reader", os.path.join(include_dir(), "shaderlink_pack.h"))
    with Service(Settings(jobs=1), use_cache=False) as service:
        for name in (each for each in table.COMPILERS if each != "dxc"):
            show(table.title_of(name), _state_of(service, name))
        dxc = service.toolchain.get("dxc")
        show("DXC", f"{dxc.files[0]} (from {dxc.origin})")
        show("  sha256", dxc.digests[0])
        identity = service.identity()
    show("  version", identity.version)
    show("  validator", dxc.files[1] if dxc.files[1:] else "built in")
    show("  signs", "yes" if identity.signs else "no; shaderlink signs what passes validation")
    show("  links", "yes" if identity.links else "no")
    return DONE

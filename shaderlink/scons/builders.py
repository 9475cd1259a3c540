"""`env.Shaders`, `env.ShaderPack`, `env.Shader` and `env.ShaderLink`."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Any

import SCons.Errors
import SCons.Node
import SCons.Script

from shaderlink.builder.folder.folder_lock import lock_path
from shaderlink.builder.stamp import state_path
from shaderlink.compilers import table
from shaderlink.config.planner import load_plan, plan_from_python
from shaderlink.diagnostics import ShaderlinkError, as_error
from shaderlink.files import relative_path
from shaderlink.job import Bundle, Job, Link, Plan, Unit
from shaderlink.scons.generated import VariantDir, find_built, in_other_trees, trees_of, variant_dir_of
from shaderlink.scons.packs import as_one_pack
from shaderlink.scons.targets import PackTarget, ProgramTarget, UnitTarget, declare
from shaderlink.scons.workspace import Workspace

_workspaces: dict[str, Workspace] = {}


def _source_side(node: Any) -> Any:
    """The node's file in the source tree, unless it is generated.

    Shaders compile from the source tree, because SCons copies into a VariantDir only the headers that it knows of.
    """
    return node if node.has_builder() else node.srcnode()


def _new_workspace(
    env: Any, root: str, out: Any, state: str, owner: str, variant_dir: VariantDir | None, load: Any
) -> Workspace:
    if state in _workspaces:
        raise SCons.Errors.UserError(
            f"shaderlink: one config is built into {out} twice; give each variant its own folder"
        )
    _workspaces[state] = Workspace(env, root, out.abspath, state, owner, variant_dir, load)
    return _workspaces[state]


def _config_file(config: Any) -> Any:
    """Find the config in the source tree, or else in a Repository."""
    return config.srcnode().rfile()


def _load_config(env: Any, config: Any, variant: str | None) -> Plan:
    variant_dir, trees = variant_dir_of(config), trees_of(env.fs)
    location = _config_file(config).abspath

    def exists(path: str) -> bool:
        if os.path.isfile(path) or find_built(env.fs, path, variant_dir) is not None:
            return True
        return any(os.path.isfile(each) for places in in_other_trees(trees, path) for each in places)

    return load_plan(relative_path(location, os.getcwd()) if os.getcwd() == trees[0] else location, variant, exists)


def _declare_units(
    env: Any, workspace: Workspace, units: tuple[Unit, ...], out: Any, root: Any, variant_dir: VariantDir | None
) -> list[Any]:
    files: dict[str, list[Any]] = {}
    sources: dict[str, list[Any]] = {}
    inputs: dict[str, Any] = {}

    def input_node(path: str) -> Any:
        if path not in inputs:
            location = os.path.join(root.abspath, path)
            inputs[path] = find_built(env.fs, location, variant_dir) or root.File(location)
        return inputs[path]

    for unit in units:
        own = []
        if isinstance(unit, Job):
            own = [unit.source]
        elif isinstance(unit, Link):
            own = [each.file for each in unit.inputs if each.file]
        # A link or a bundle depends on the first file of each member. A member that writes no file has no node, so the
        # link or bundle depends on that member's sources, and builds the member itself.
        needed = [*map(input_node, own), *(node for each in unit.members for node in files[each][:1] or sources[each])]
        sources[unit.id] = list(dict.fromkeys(needed))
        files[unit.id] = [out.File(f"./{path}") for path in unit.outputs.values()]
        target = UnitTarget(workspace, env, unit)
        if isinstance(unit, Bundle) and unit.kind == "program":
            target = ProgramTarget(workspace, env, unit)
            files[unit.id] = [env.fs.File(target.marker)]
        if files[unit.id]:
            declare(env, files[unit.id], sources[unit.id], target)
    return [node for nodes in files.values() for node in nodes]


def _with_state_cleaned(env: Any, nodes: list[Any], state: str) -> Any:
    """Have `scons -c` also remove the ledger and the other state files of these nodes."""
    files = [
        *(f"{state}.{kind}" for kind in ("ledger", "journal", "stamp")),
        lock_path(os.path.dirname(os.path.dirname(state))),
    ]
    env.Clean(nodes[:1], [env.fs.File(each) for each in files])
    return SCons.Node.NodeList(nodes)


def shaders(env: Any, out: Any, config: Any, variant: str | None = None) -> Any:
    """Everything in a YAML config, with one node for each permutation."""
    out, config = env.Dir(out), env.arg2nodes(config, env.fs.File)[0]
    root, variant_dir = config.srcnode().dir, variant_dir_of(config)
    state = state_path(out.abspath, config.srcnode().abspath)
    file = _config_file(config)
    workspace = _new_workspace(
        env, file.dir.abspath, out, state, file.abspath, variant_dir, lambda: _load_config(env, config, variant)
    )
    nodes = _declare_units(env, workspace, workspace.plan.units, out, root, variant_dir)
    return _with_state_cleaned(env, nodes, state)


def shader_pack(env: Any, target: Any, config: Any, variant: str | None = None) -> Any:
    """Everything in a YAML config in one pack, as a single node. PDBs are written beside it."""
    target, config = env.arg2nodes(target, env.fs.File)[0], env.arg2nodes(config, env.fs.File)[0]

    source, state = _config_file(config), state_path(target.dir.abspath, target.abspath)

    def load() -> Plan:
        has_other_builder = any(each.owner == source.abspath for each in _workspaces.values())
        return as_one_pack(_load_config(env, config, variant), target.name, has_other_builder=has_other_builder)

    workspace = _new_workspace(env, source.dir.abspath, target.dir, state, "", variant_dir_of(config), load)
    pack = PackTarget(workspace, _workspaces.values(), env, "pack", source.abspath, variant)
    nodes = declare(env, [target], [], pack)
    # Listing the PDBs reads the config, which a run with nothing to do must avoid. Only `scons -c` needs them.
    if SCons.Script.GetOption("clean"):
        env.Clean(nodes, [target.dir.File(f"./{path}") for path in pack.pdbs])
    return _with_state_cleaned(env, nodes, state)


def _one_entry(env: Any, section: str, target: Any, entry: dict[str, object], first_source: Any) -> Any:
    """Builds an entry given as keywords just as if a config in the top folder had it."""
    target = env.arg2nodes(target, env.fs.File)[0]
    top, variant_dir = env.Dir("#"), variant_dir_of(first_source)
    name, extension = os.path.splitext(target.name)
    # Find the user's call on the stack, so that an error names that line of the SConscript.
    caller = sys._getframe()
    while (
        caller.f_back
        and caller.f_globals.get("__name__", "").partition(".")[0] in ("shaderlink", "SCons")
        and "SConscript" not in caller.f_globals
    ):
        caller = caller.f_back
    file = os.path.join(env.Dir(".").srcnode().abspath, os.path.basename(caller.f_code.co_filename))
    config = {section: {name: ({"extension": extension} if extension else {}) | entry}}
    try:
        units = plan_from_python(config, top.abspath, file, caller.f_lineno).units
    except ShaderlinkError as error:
        raise SCons.Errors.UserError(f"shaderlink\n{as_error(error)}") from None
    state = state_path(target.dir.abspath, variant_dir.build if variant_dir else top.abspath)
    workspace = _workspaces.get(state) or _new_workspace(
        env, top.abspath, target.dir, state, "", variant_dir, lambda: Plan(top.abspath, ())
    )
    workspace.added.update((unit.id, unit) for unit in units)
    return _with_state_cleaned(env, _declare_units(env, workspace, units, target.dir, top, variant_dir), state)


def shader(env: Any, target: Any = None, source: Any = None, /, **keys: Any) -> Any:
    """One shader. The keywords are the keys of a shader in a config.

    If the output file is given by position, the keyword `target` is the config's key, as in `target="spirv"`.
    """
    target, source = target or keys.pop("target", None), source or keys.pop("source", None)
    if not (target and source):
        raise SCons.Errors.UserError("shaderlink: Shader takes a target and a source")
    source = env.arg2nodes(source, env.fs.File)[0]
    folders = [each.srcnode().abspath for each in env.arg2nodes(keys.pop("include_dirs", []), env.fs.Dir)]
    entry: Mapping[str, object] = {"source": _source_side(source).abspath, "include_dirs": folders, **keys}
    return _one_entry(env, "shaders", target, dict(entry), source)


def shader_link(env: Any, target: Any, source: Any, **keys: Any) -> Any:
    """Links libraries: the targets of other builders, or prebuilt files. The keywords are a link entry's keys."""
    # `env.Shader` returns a node for each of its outputs, such as a header. Only the binary is a library.
    libraries = [
        node
        for node in env.arg2nodes(source, env.fs.File)
        if not isinstance(made := getattr(node.attributes, "shaderlink", None), UnitTarget)
        or node.abspath.replace(os.sep, "/").endswith(made.unit.id)
    ]
    if not libraries:
        raise SCons.Errors.UserError(f"shaderlink: the link {target} has no inputs")
    return _one_entry(
        env, "links", target, {"inputs": [_source_side(each).abspath for each in libraries], **keys}, libraries[0]
    )


def generate(env: Any) -> None:
    env.SetDefault(HLSLCOMSTR="")
    for name, method in (
        ("Shaders", shaders),
        ("ShaderPack", shader_pack),
        ("Shader", shader),
        ("ShaderLink", shader_link),
    ):
        env.AddMethod(method, name)


def exists(env: Any) -> bool:
    try:
        table.find("dxc")
    except ShaderlinkError:
        return False
    return True

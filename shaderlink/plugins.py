"""Loads a user's pass or writer, and digests its code so that editing it invalidates its results."""

from __future__ import annotations

import ast
import contextlib
import hashlib
import importlib
import importlib.machinery
import os
import sys
import threading
import traceback
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from shaderlink.diagnostics import UsageError, did_you_mean
from shaderlink.files import PACKAGE_FOLDER, fingerprint, fingerprint_before_reading

# Imported modules, by folder, module name and code digest.
_loaded: dict[tuple[str, str, str], Any] = {}
# For each top-level name of users' code, a hash of the paths and content of its files at the last load.
_versions: dict[str, int] = {}
_loading = threading.RLock()  # Loading changes `sys.path` and `sys.modules`, which all threads share.
# For each `using` block that is under way, outermost first: its thread, and the values of `sys.path`,
# `sys.pycache_prefix` and `sys.dont_write_bytecode` that it will restore.
_to_restore: list[tuple[int, list[str], str | None, bool]] = []
NO_BYTECODE = ".no-bytecode"


class CodeInUse(NamedTuple):
    """A user's code that is being imported or run."""

    folder: str  # The folder that is put on the import path.
    files: dict[str, int]  # The files and folders that its digest was made from, with their fingerprints.


_code_in_use: CodeInUse | None = None


def code_in_use() -> CodeInUse | None:
    return _code_in_use


def _recover_from_fork() -> None:
    """Undo the changes of a thread that was loading code at a fork. That thread does not exist in the child."""
    global _loading
    _loading = threading.RLock()
    if _to_restore and _to_restore[0][0] != threading.get_ident():
        _, sys.path[:], sys.pycache_prefix, sys.dont_write_bytecode = _to_restore[0]
        _to_restore.clear()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_recover_from_fork)


class Loaded(NamedTuple):
    """A class from a user's code, with the digest of that code."""

    user_class: Any
    code_digest: str
    fingerprints: dict[str, int]  # The fingerprints of its files.
    folder: str = ""  # The folder that the class was imported from.

    def in_use(self) -> contextlib.AbstractContextManager[None]:
        """A context to run the class in. It has the import path of the load, since the code may import as it runs."""
        return using(CodeInUse(self.folder, self.fingerprints))


def describe_exception(error: BaseException) -> str:
    """The exception and the innermost line of user code, in place of a traceback."""
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [
        each for each in frames if not each.filename.startswith((PACKAGE_FOLDER, "<", os.path.dirname(os.__file__)))
    ]
    return f"{type(error).__name__}: {error}" + (f" ({theirs[-1].filename}:{theirs[-1].lineno})" if theirs else "")


def _imported_names(source: bytes) -> Iterator[str]:
    with contextlib.suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
                yield node.module


def _locate(name: str, search_path: list[str]) -> importlib.machinery.ModuleSpec | None:
    found = importlib.machinery.PathFinder.find_spec(name, search_path)
    # An editable install has a finder of its own.
    return found or next(filter(None, (finder.find_spec(name, None) for finder in sys.meta_path)), None)


def is_installed(path: str) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)


def _code_of(
    top_level: str, search_path: list[str], fingerprints: dict[str, int]
) -> tuple[dict[Path, bytes], dict[str, int]]:
    """Collect the code of a module or package, and of all the user's code that it imports.

    Returns the content of each file, and a hash for each top-level name of the user's own code. An installed package
    has its version in place of content. Every file and folder that was looked at is added to `fingerprints`.
    """
    files: dict[Path, bytes] = {}
    own_versions: dict[str, int] = {}
    seen, pending = {top_level}, [top_level]
    # A new file in one of these folders may satisfy an import that failed, or shadow a module that was found.
    fingerprints.update((os.path.abspath(folder), fingerprint(os.path.abspath(folder))) for folder in search_path)
    while pending:
        name = pending.pop(0)
        if name == "shaderlink" or name in sys.stdlib_module_names or not (spec := _locate(name, search_path)):
            continue
        if name != top_level and is_installed(spec.origin or ""):
            fingerprints[spec.origin or ""] = fingerprint(spec.origin or "")
            files[Path(spec.origin or "")] = _installed_version(name).encode()
            continue
        folders = spec.submodule_search_locations or []
        fingerprints.update((below, fingerprint(below)) for folder in folders for below, _, _ in os.walk(folder))
        paths = [path for folder in folders for path in sorted(Path(folder).rglob("*.py"))] or [Path(spec.origin or "")]
        for path in filter(Path.is_file, paths):
            fingerprints[str(path)] = fingerprint_before_reading(str(path))
            files[path] = path.read_bytes().replace(b"\r\n", b"\n")
            imported = {each.partition(".")[0] for each in _imported_names(files[path])} - seen
            seen |= imported
            pending += sorted(imported)
        own_versions[name] = hash(tuple((path, files.get(path)) for path in paths))
    return files, own_versions


def _installed_version(top_level: str) -> str:
    from importlib import metadata

    return " ".join(f"{name} {metadata.version(name)}" for name in metadata.packages_distributions().get(top_level, ()))


@contextlib.contextmanager
def using(code: CodeInUse) -> Iterator[None]:
    """Put the code's folder on the import path, and turn cached bytecode off.

    Python trusts a `.pyc` file by the source's size and mtime alone, so it could run the old code after an edit.
    """
    global _code_in_use
    _to_restore.append((threading.get_ident(), sys.path[:], sys.pycache_prefix, sys.dont_write_bytecode))
    sys.path.insert(0, code.folder)
    sys.pycache_prefix, sys.dont_write_bytecode = os.path.join(code.folder, NO_BYTECODE), True
    outer, _code_in_use = _code_in_use, code
    try:
        yield
    finally:
        _code_in_use = outer
        _, sys.path[:], sys.pycache_prefix, sys.dont_write_bytecode = _to_restore[-1]
        _to_restore.pop()


@contextlib.contextmanager
def working_in(folder: str) -> Iterator[None]:
    """Change the current folder for the block. Only a worker may do so, since it affects the whole process.

    Without this, a relative path in a user's code would depend on where the build was started, which no key holds.
    """
    try:
        before = os.getcwd()
    except FileNotFoundError:  # A session may outlive the folder that it was started in.
        before = os.path.abspath(os.sep)
    os.chdir(folder)
    try:
        yield
    finally:
        os.chdir(before)


def forget_loaded(files: Collection[str]) -> None:
    """Make the next `load` import users' code anew. Each module whose file is in `files` leaves `sys.modules`."""
    _loaded.clear()
    for name, module in list(sys.modules.items()):
        if getattr(module, "__dict__", {}).get("__file__") in files:
            del sys.modules[name]


def split_reference(reference: str, folder: str) -> tuple[str, str, str]:
    """Split `file.py:Class` or `module:Class` into the folder to import from, the module and the class."""
    location, _, class_name = (reference, "", "") if reference.endswith(".py") else reference.rpartition(":")
    if not location.endswith(".py"):
        return os.path.abspath(folder), location, class_name
    path = Path(os.path.abspath(os.path.join(folder, location.replace("\\", "/"))))
    if not path.is_file():
        raise UsageError(f"the file '{location}' does not exist")
    if path.stem in sys.stdlib_module_names or path.stem == "shaderlink" or "." in path.stem:
        raise UsageError(f"Python cannot import '{location}' as '{path.stem}'; give the file another name")
    return str(path.parent), path.stem, class_name


def load(reference: str, folder: str, noun: str = "pass", method: str = "run") -> Loaded:
    """Load a class that has `method`."""
    folder, module_name, class_name = split_reference(reference, folder)
    importlib.invalidate_caches()
    fingerprints: dict[str, int] = {}
    try:
        with _loading:
            files, own_versions = _code_of(module_name.partition(".")[0], [folder, *sys.path], fingerprints)
            digest = hashlib.sha256(repr([(path.name, code) for path, code in files.items()]).encode()).hexdigest()
            # An `import` inside `run` takes whatever is in `sys.modules`. So if a name now stands for other files or
            # other content, everything is imported anew.
            if any(_versions.get(name, version) != version for name, version in own_versions.items()):
                _loaded.clear()
            _versions.update(own_versions)
            if (folder, module_name, digest) not in _loaded:
                for name in [name for name in list(sys.modules) if name.partition(".")[0] in own_versions]:
                    del sys.modules[name]
                with using(CodeInUse(folder, fingerprints)):
                    _loaded[folder, module_name, digest] = importlib.import_module(module_name)
            module = _loaded[folder, module_name, digest]
    except (Exception, SystemExit) as error:
        raise UsageError(f"cannot load the {noun} '{reference}': {describe_exception(error)}") from None
    classes = {name: each for name, each in vars(module).items() if isinstance(each, type) and hasattr(each, method)}
    if not class_name:
        defined_here = [name for name, each in classes.items() if each.__module__ == module_name]
        if len(defined_here) != 1:
            raise UsageError(f"'{reference}' defines {len(defined_here)} such classes; name one as '{reference}:Class'")
        class_name = defined_here[0]
    if class_name not in classes:
        raise UsageError(f"'{module_name}' has no {noun} '{class_name}'{did_you_mean(class_name, classes)}")
    return Loaded(classes[class_name], digest, fingerprints, folder)

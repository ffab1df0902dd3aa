"""Finds the source files of a user's model, by reading their import statements."""

import ast
import pkgutil
import sys
from collections.abc import Iterator
from functools import cache
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from pathlib import Path

from recbole_cdr_curio.plugin.user_models import is_framework, is_local

COMPUTED_IMPORTS = ("import_module", "__import__", "spec_from_file_location", "run_path")

Import = tuple[int, str]  # the number of leading dots, and the rest; `*` is any module


def sources_of(model: type) -> list[bytes]:
    """The files that define `model`, and the local ones that they import, however indirectly."""
    modules = {parent.__module__ for parent in model.__mro__ if not is_framework(parent.__module__)}
    files = (getattr(sys.modules.get(name), "__file__", None) for name in modules)
    pending = [Path(file) for file in files if file]
    own = {name.partition(".")[0] for name in modules}  # these count even if they are installed
    pending += [file for name in modules for file in _absolute(name, own)]
    found: dict[Path, bytes] = {}
    while pending:
        if (file := pending.pop().resolve()) not in found and file.is_file():
            found[file] = file.read_bytes()
            for dots, name in _imports(found[file]):
                beside = list(file.parents)[dots - 1 : dots]
                pending += _inside(beside, name.split(".")) if dots else _absolute(name, own)
    return sorted(found.values())


@cache
def _imports(source: bytes) -> list[Import]:
    """Also those inside functions, which have not run yet."""
    try:
        nodes = ast.walk(ast.parse(source))
    except (SyntaxError, ValueError):  # compiled code, or a file that cannot be imported
        return []
    imports: list[Import] = []
    for node in nodes:
        match node:
            case ast.Import(names):
                imports += [(0, each.name) for each in names]
            case ast.ImportFrom(module, names, dots):
                imports += [(dots, f"{module or ''}.{each.name}".strip(".")) for each in names]
            case ast.Call(ast.Name(called) | ast.Attribute(attr=called), arguments):
                if called in COMPUTED_IMPORTS:
                    texts = [each.value for each in arguments if isinstance(each, ast.Constant)]
                    imports += [(1, "*"), *((0, str(text)) for text in texts)]
    return imports


def _absolute(name: str, own: set[str]) -> Iterator[Path]:
    top, *rest = name.split(".")
    try:
        spec = None if is_framework(top) else find_spec(top)
    except (ImportError, ValueError):
        return
    if spec:
        folders = list(map(Path, spec.submodule_search_locations or []))
        files = [Path(spec.origin)] if spec.origin else []
        if top in own or any(map(is_local, files + folders)):
            yield from (*files, *_inside(folders, rest))


def _inside(folders: list[Path], parts: list[str]) -> Iterator[Path]:
    """The files that a dotted name may stand for, found without running any."""
    for folder in filter(Path.is_dir, folders):
        yield folder / "__init__.py"
        if parts == ["*"]:
            for module in pkgutil.iter_modules([str(folder)]):
                yield from _inside([folder], [module.name, "*"])
        elif parts:
            yield from (folder / f"{parts[0]}{suffix}" for suffix in all_suffixes())
            yield from _inside([folder / parts[0]], parts[1:])

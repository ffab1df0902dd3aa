"""An export on disk: JSON and safetensors, under a manifest of their checksums."""

import hashlib
import json
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import safetensors.torch
from torch import Tensor

from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.io.files import replacing_folder

PRODUCT, FORMAT = "recbole_cdr_curio export", 2
MANIFEST = "export.json"
FILES = ("settings.json", "ids.json", "tensors.safetensors")


@dataclass(frozen=True)
class Contents:
    settings: dict[str, Any]
    ids: dict[str, Any]
    tensors: Mapping[str, Tensor]
    format: int = FORMAT


def write(path: Path, contents: Contents) -> None:
    # safetensors refuses tensors that share memory, as tied weights do.
    tensors = {key: t.detach().cpu().clone().contiguous() for key, t in contents.tensors.items()}
    require_replaceable(path)
    with replacing_folder(path) as draft:
        settings, ids, arrays = (draft / name for name in FILES)
        settings.write_bytes(json.dumps(contents.settings, indent=1).encode())
        ids.write_bytes(json.dumps(contents.ids).encode())
        try:
            safetensors.torch.save_file(tensors, arrays)  # `save` would hold two more copies
        except safetensors.SafetensorError as error:
            raise OSError(f"Cannot write {path}: {error}") from None
        shutil.copymode(ids, arrays)  # safetensors makes its file private
        checksums = {name: _sha256(draft / name) for name in FILES}
        manifest = {"product": PRODUCT, "format": FORMAT, "sha256": checksums}
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=1), encoding="utf-8")


def read(path: Path) -> Contents:
    version, checksums = _manifest(path)
    settings, ids, tensors = (_checked(path / name, checksums[name]) for name in FILES)
    return Contents(json.loads(settings), json.loads(ids), safetensors.torch.load(tensors), version)


def require_replaceable(path: Path) -> None:
    """Writing deletes what `path` holds, so that may be an export, even a damaged one, no more."""
    if not path.exists():
        return
    if not path.is_dir():
        raise DataError(f"{path} is a file. Give --out a new folder.")
    names, ours = {entry.name for entry in path.iterdir()}, {MANIFEST, *FILES}
    signed = MANIFEST in names and PRODUCT.encode() in (path / MANIFEST).read_bytes()
    if foreign := sorted(names - ours if signed or names >= ours else names):
        raise DataError(
            f'{path} holds "{foreign[0]}", which is no part of an export and would be lost. '
            "Move it, or give --out a new folder."
        )


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _manifest(path: Path) -> tuple[int, dict[str, str]]:
    if not (path / MANIFEST).is_file():
        raise DataError(
            f"{path} is not an export: it has no {MANIFEST}. "
            "Make one with: recbole-curio export CHECKPOINT --out DIR"
        )
    try:
        manifest = json.loads((path / MANIFEST).read_bytes())
        newer = manifest["format"] > FORMAT
        if not newer and manifest["product"] == PRODUCT and manifest["format"] >= 1:
            return manifest["format"], {name: manifest["sha256"][name] for name in FILES}
    except (ValueError, LookupError, TypeError):
        newer = False
    if newer:
        raise DataError(f"{path} was written by a newer recbole_cdr_curio. Upgrade to load it.")
    raise _damaged(path / MANIFEST)


def _checked(file: Path, checksum: str) -> bytes:
    if not file.is_file() or hashlib.sha256(body := file.read_bytes()).hexdigest() != checksum:
        raise _damaged(file)
    return body


def _damaged(file: Path) -> DataError:
    return DataError(f"{file} is missing, truncated or edited. Copy or make the export again.")

"""The code and the data behind a result, as digests."""

import hashlib
import json
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import recbole
from recbole.config import Config
from recbole.data import create_dataset

from recbole_cdr_curio.core.errors import TrainingError
from recbole_cdr_curio.experiment.model_sources import sources_of
from recbole_cdr_curio.plugin.config.run_settings import domain_blocks
from recbole_cdr_curio.plugin.datasets.merged import domain_folder

LIBRARIES = ("recbole-cdr-curio", "recbole", "torch", "numpy", "scipy", "pandas", "implicit")
SOURCE_FOLDERS = [Path(__file__).parents[1], Path(recbole.__file__).parent]


@dataclass(frozen=True)
class Provenance:
    version: str  # of the package and its libraries
    model_code: str  # a user's own
    data: str

    @classmethod
    def of(cls, config: Config) -> Self:
        sources = [hashlib.sha256(text).hexdigest() for text in sources_of(config.model_class)]
        return cls(installed_version(), digest_of(sources), digest_of(_data(config)))

    def require_unchanged(self, config: Config) -> None:
        """Or else a result would be kept under the digest of other code or data."""
        now = Provenance.of(config)
        if now.version != self.version:
            raise TrainingError(
                f"The worker has {now.version}, but the command began with {self.version}. "
                "Give both the same, and run the command again."
            )
        if now != self:
            what = "data" if now.data != self.data else "model's code"
            raise TrainingError(f"The {what} changed after the command began. Run it again.")


@cache
def installed_version() -> str:
    """Read once, as the code itself is. A build's tag, such as +cpu, is no part of it."""
    sources = [
        {
            path.relative_to(folder).as_posix(): file_digest(path)
            for pattern in ("[!.]*.py", "[!.]*.yaml")
            for path in folder.rglob(pattern)
        }
        for folder in SOURCE_FOLDERS
    ]
    releases = [f"{name} {version(name).partition('+')[0]}" for name in LIBRARIES]
    return ", ".join([*releases, f"source {digest_of(sources)[:12]}"])


def digest_of(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    state = path.stat()
    return _file_digest(path.resolve(), state.st_size, state.st_mtime_ns, state.st_ctime_ns)


def names_a_file(key: str, value: Any) -> bool:
    return key.endswith("_path") and isinstance(value, str) and Path(value).is_file()


@cache
def _file_digest(path: Path, *state: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _data(config: Config) -> list[dict[str, str]]:
    folders = [Path(config["data_path"])]
    if blocks := domain_blocks(config):
        folders += [domain_folder(config, key) for key in blocks]
    elif not folders[0].is_dir():
        create_dataset(config)  # RecBole downloads a set that it knows, or refuses
    inside = [
        {path.name: file_digest(path) for path in folder.glob("[!.]*") if path.is_file()}
        for folder in folders
    ]
    named = {
        key: file_digest(Path(value))
        for key, value in config.final_config_dict.items()
        if names_a_file(key, value) and not key.endswith("_save_path")
    }
    return [*inside, named]

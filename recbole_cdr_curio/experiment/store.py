"""Finished runs on disk: plain files named by digest, so that two folders merge by copying."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from recbole_cdr_curio.experiment.runs import Run
from recbole_cdr_curio.io.files import replacing_file

Record = dict[str, Any]


@dataclass(frozen=True)
class Store:
    folder: Path

    def record(self, run: Run) -> Record | None:
        """None unless all that `run` asks for is here."""
        try:
            record = json.loads(self._path("runs", run, "json").read_bytes())
        except (FileNotFoundError, ValueError):  # a copy may have been cut short
            return None
        users = self._path("runs", run, "parquet")
        whole = users.is_file() and users.stat().st_size == record["users_bytes"]
        return record if whole and (record["valid"] is not None or not run.validates) else None

    def users(self, run: Run) -> pd.DataFrame:
        return pd.read_parquet(self._path("runs", run, "parquet"))

    def save(self, run: Run, record: Record, users: pd.DataFrame) -> None:
        table = users.to_parquet(index=False, compression="zstd")
        self._write(self._path("runs", run, "parquet"), table)
        text = json.dumps(record | {"users_bytes": len(table)}, indent=1, default=str)
        self._write(self._path("runs", run, "json"), text.encode())
        self.forget_failure(run)

    def failure(self, run: Run) -> str | None:
        path = self._path("failures", run, "txt")
        return path.read_text(encoding="utf-8").partition("\n")[0] if path.is_file() else None

    def fail(self, run: Run, reason: str, details: str = "") -> None:
        text = f"{' '.join(reason.split())}\n\n{details}"
        self._write(self._path("failures", run, "txt"), text.encode())

    def forget_failure(self, run: Run) -> None:
        self._path("failures", run, "txt").unlink(missing_ok=True)

    def _path(self, kind: str, run: Run, suffix: str) -> Path:
        return self.folder / kind / f"{run.digest}.{suffix}"

    def _write(self, path: Path, content: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing_file(path) as draft:
            draft.write_bytes(content)

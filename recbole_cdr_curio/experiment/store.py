"""Finished runs on disk: plain files named by digest, so that two folders merge by copying."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from recbole_cdr_curio.experiment.runs import Run
from recbole_cdr_curio.io.files import replacing_file

Record = dict[str, Any]
FIRST_RELEASE = "recbole-cdr-curio 0.1.0, as first released"  # whose records state no version
HIT_METRICS = ("recall", "precision", "ndcg", "mrr", "map")  # above 0 just where a list has a hit


@dataclass(frozen=True)
class Store:
    folder: Path

    def record(self, run: Run, among: Mapping[str, Record] | None = None) -> Record | None:
        """None unless all that `run` asks for is here, or `among` those given by digest."""
        record = self._read(run.digest) if among is None else among.get(run.digest)
        return record if record and (record["valid"] is not None or not run.validates) else None

    def records(self) -> list[Record]:
        """Those of every version, the latest first."""
        paths = sorted(self.folder.glob("runs/*.json"), key=lambda path: -path.stat().st_mtime_ns)
        records = filter(None, (self._read(path.stem) for path in paths))
        return sorted(records, key=lambda record: record.get("saved", ""), reverse=True)

    def users(self, record: Record) -> pd.DataFrame:
        return with_hits(pd.read_parquet(self.folder / "runs" / f"{record['run']}.parquet"))

    def save(self, run: Run, record: Record, users: pd.DataFrame) -> None:
        table = users.to_parquet(index=False, compression="zstd")
        self._write(self.folder / "runs" / f"{run.digest}.parquet", table)
        origin = vars(run.provenance) | {"model_file": Path(run.model).name}
        stamps = {"saved": datetime.now(UTC).isoformat(), "users_bytes": len(table)}
        whole = record | origin | stamps | {"effective": run.effective}
        text = json.dumps(whole, indent=1, default=str)
        self._write(self.folder / "runs" / f"{run.digest}.json", text.encode())
        self.forget_failure(run)

    def failure(self, run: Run) -> str | None:
        path = self.failure_log(run)
        return path.read_text(encoding="utf-8").partition("\n")[0] if path.is_file() else None

    def fail(self, run: Run, reason: str, details: str = "") -> None:
        self._write(self.failure_log(run), f"{reason}\n\n{details}".encode(errors="replace"))

    def forget_failure(self, run: Run) -> None:
        self.failure_log(run).unlink(missing_ok=True)

    def failure_log(self, run: Run) -> Path:
        return self.folder / "failures" / f"{run.digest}.txt"

    def _read(self, digest: str) -> Record | None:
        path = self.folder / "runs" / f"{digest}.json"
        try:
            record = json.loads(path.read_bytes())
            whole = path.with_suffix(".parquet").stat().st_size == record["users_bytes"]
        except (FileNotFoundError, ValueError, LookupError, TypeError):  # cut short, or not ours
            return None
        return {"version": FIRST_RELEASE} | record | {"run": digest} if whole else None

    def _write(self, path: Path, content: bytes) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing_file(path) as draft:
            draft.write_bytes(content)


def with_hits(table: pd.DataFrame) -> pd.DataFrame:
    """Adds `hit@k` where other metrics tell it. A line stands for one list, or for `lists`."""
    for name in table.columns:
        metric, _, k = name.partition("@")
        if metric in HIT_METRICS and f"hit@{k}" not in table:
            # A user has several lists only if each has one held-out item. Recall is Hit there.
            share = table.get(f"recall@{k}", table.get(f"precision@{k}", np.nan) * int(k))
            plain = (table.get("lists", 1) == 1) | (table[name] == 0)
            hits = (table[name] > 0).astype(np.float32).where(plain, share)
            table = table.assign(**{f"hit@{k}": hits})
    return table

"""From a checkpoint and its data set to a folder that needs neither."""

import json
import zipfile
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from recbole.config import Config
from recbole.data import create_dataset

from recbole_cdr_curio.core.errors import ConfigError, DataError
from recbole_cdr_curio.core.split import Split
from recbole_cdr_curio.data.recency import half_life_of
from recbole_cdr_curio.data.splitters import unsplit
from recbole_cdr_curio.model.base import OwnScorer
from recbole_cdr_curio.pipeline.calibration import calibrate, calibrate_reranker
from recbole_cdr_curio.pipeline.scorer import Scorer
from recbole_cdr_curio.pipeline.scorers import STORED_CLASSES
from recbole_cdr_curio.pipeline.scorers.text import TextScorer
from recbole_cdr_curio.pipeline.stages import Stages
from recbole_cdr_curio.plugin import checkpoints
from recbole_cdr_curio.plugin.config.run_settings import edited, settings_of
from recbole_cdr_curio.plugin.datasets.products import read_products
from recbole_cdr_curio.plugin.stock_scorers import PROBED_USERS, freeze
from recbole_cdr_curio.plugin.trained import Trained
from recbole_cdr_curio.serving import folder
from recbole_cdr_curio.serving.served import Served

MAX_LISTED = 8


def export(
    checkpoint: str | Path,
    out: str | Path,
    as_evaluated: bool = False,
    data_path: str | Path | None = None,
) -> str:
    """Write the export, and say what it holds.

    A folder stands for its newest finished run. `data_path` is for a data set that has moved.
    """
    checkpoint = _finished_run(Path(checkpoint))
    folder.require_replaceable(Path(out))
    moved = {} if data_path is None else {"data_path": data_path}
    config, model, dataset, *_ = checkpoints.reopen(checkpoint, moved)
    served = to_serve(Trained(config, model, dataset), as_evaluated)
    folder.write(Path(out), served.contents())
    how = "as evaluated, trained" if as_evaluated else "refitted"
    rows = f'{len(served.split.train):,} rows of "{config["dataset"]}"'
    return f"Exported {checkpoint} to {out}: {config['model']}, {how} on {rows}."


def to_serve(validated: Trained, as_evaluated: bool = False) -> Served:
    """The re-ranker gets prices for real lists in every domain, at the validated strengths."""
    scorer = _exportable(validated)  # before the refit, which may take long
    config, settled = validated.config, validated.settled()
    if isinstance(scorer, OwnScorer):
        _require_same_when_loaded(
            Served(_values(config), validated.split, scorer, validated.stages(), False)
        )
    if not as_evaluated:
        refit = validated.refit(every_row(config, validated.dataset))
        return refitted_to_serve(refit, settled, validated.stages())

    trained, k = validated.as_of("test"), settings_of(config).stages.k
    scorer, split, tested = _exportable(trained), _for_real_lists(trained), trained.stages()
    priced = calibrate_reranker(tested, scorer, split, k, lambda users: {}, config["device"])
    stages = replace(tested, rerank_state=priced.rerank_state | tested.rerank_state)
    return _with_products(Served(_values(config), split, scorer, stages, False, settled), trained)


def refitted_to_serve(refit: Trained, settled: dict[str, Any], earlier: Stages) -> Served:
    scorer, split, config = _exportable(refit), _for_real_lists(refit), refit.config
    settings = settings_of(config).stages
    stages = calibrate(scorer, split, settings, lambda users: {}, config["device"], earlier)
    return _with_products(Served(_values(config), split, scorer, stages, True, settled), refit)


def _with_products(served: Served, trained: Trained) -> Served:
    """With what scores new products, if the run read their text; or else with titles alone."""
    split, config = served.split, trained.config
    if split.products is None:
        with suppress(DataError):  # the run itself had no need of these files
            table = read_products(trained.dataset.item_files(), split.catalogue, config)
            titles = replace(table, text=np.full(len(table), "", object))[table.item > 0]
            split = replace(
                split, products=titles if len(titles) else None, half_life=half_life_of(split)
            )
        return replace(served, split=split)
    if served.text_scorer:
        return served
    return replace(served, for_new_products=TextScorer.fit(split, served.config, config["seed"]))


def _finished_run(path: Path) -> Path:
    if not path.is_dir():
        checkpoint = checkpoints.read_plain(path)
        if isinstance(checkpoint, dict) and checkpoint.get("unfinished"):
            raise _unfinished(path)
        return path

    runs: dict[str, Path] = {}
    unfinished = []
    for file in sorted(path.glob("*.pth"), key=lambda file: -file.stat().st_mtime_ns):
        if not zipfile.is_zipfile(file) and file.name.endswith(("Dataset.pth", "dataloader.pth")):
            continue  # RecBole's caches
        checkpoint = checkpoints.read_plain(file, mmap=True)
        if checkpoint.get("unfinished") and not runs:
            unfinished.append(file)
        elif "config" in checkpoint and not checkpoint.get("unfinished"):
            runs.setdefault(checkpoint["config"]["dataset"], file)
    if not runs and not unfinished:
        raise DataError(f"{path} holds no checkpoint (.pth). Train one with: recbole-curio run")
    listed = "; ".join(f'{file} on "{name}"' for name, file in list(runs.items())[:MAX_LISTED])
    if unfinished:
        raise _unfinished(unfinished[0], f" Or name an earlier run: {listed}." if runs else "")
    if len(runs) > 1:
        raise DataError(f"{path} has runs on several data sets. Name one: {listed}.")
    return next(iter(runs.values()))


def _unfinished(path: Path, more: str = "") -> DataError:
    return DataError(
        f"{path} is from a run that did not finish: it was stopped, or is still training. "
        f"Run it again, or resume it.{more}"
    )


def every_row(config: Config, dataset: Any) -> Any:
    """`dataset` with nothing held out or withheld, and each user one person again."""
    block = dataset.split.settings.cross_domain
    if block.overlap_ratio < 1 or block.train_on != "both":
        lifted = {"cross_domain": {"overlap_ratio": 1.0, "train_on": "both"}}
        dataset = create_dataset(edited(config, lifted))
        dataset.build()
    return dataset.resplit(unsplit(dataset.split))


def _values(config: Config) -> dict[str, Any]:
    return {key: value for key, value in config.final_config_dict.items() if _is_json(value)}


def _for_real_lists(trained: Trained) -> Split:
    settings = trained.split.settings.model_copy(update={"sampled_candidates": None})
    return trained.split.evaluated_as(settings.with_cross_domain(evaluate="both"))


def _exportable(trained: Trained) -> Scorer:
    scorer = hasattr(trained.dataset, "split") and freeze(trained.model, trained.dataset)
    if not isinstance(scorer, Scorer) or type(scorer) not in (*STORED_CLASSES, OwnScorer):
        raise ConfigError(
            f"{trained.config['model']} cannot be exported: it does not score by the dot product "
            "of a user's and an item's vector. Use one of the plugin's models, or one of "
            "RecBole's that does, such as BPR or LightGCN."
        )
    return scorer


def _require_same_when_loaded(served: Served) -> None:
    """A model that someone registered may depend on more than an export holds."""
    split, name = served.split, served.config["model"]
    users = np.linspace(1, split.n_users - 1, PROBED_USERS).astype(np.int64)
    query = split.query("test", split.domains[-1], users)
    cure = "Build it from dataset.split alone, and keep what it learns in its state_dict."
    try:
        loaded = Served.of(served.contents()).scorer.score(query)
    except (AttributeError, KeyError) as error:
        raise ConfigError(f"{name} cannot be exported ({error!r}). {cure}") from None
    expected = served.scorer.score(query).cpu()
    if not torch.allclose(loaded.float(), expected.float(), rtol=1e-2, atol=1e-3):
        raise ConfigError(f"{name} cannot be exported: it scores differently once loaded. {cure}")


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value)
    except TypeError:
        return False
    return True

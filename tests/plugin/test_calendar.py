"""The backtest: what is tested is what `export` would have shipped on the test's first day."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from recbole.quick_start import load_data_and_model
from recbole.trainer import Trainer
from recbole.utils.case_study import full_sort_topk

from recbole_cdr_curio import Recommender
from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.plugin.trained import Trained
from recbole_cdr_curio.serving import export
from tests.serving.exports import read_lists
from tests.support import prepare, shop, write_pair

DATES = {"valid": "2024-04-01", "test": "2024-05-01", "end": "2024-06-01"}
CALENDAR = {"calendar_split": DATES, "valid_metric": "NDCG@10", "metric_decimal_place": 8}
SEQUENCES = {"MAX_ITEM_LIST_LENGTH": 6, "hidden_size": 16, "embedding_size": 16, "n_layers": 1}
FRAMES = shop()


def seconds(date):
    return pd.Timestamp(date, tz="UTC").timestamp()


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_pair(tmp_path_factory.mktemp("data"), FRAMES)


def ndcg_by_pandas(lists, earlier, later):
    """Over the known users' rows that repeat nothing. A new item counts, and is never a hit."""
    later = later[later["user"].isin(earlier["user"])].drop_duplicates(["user", "item"])
    known = pd.MultiIndex.from_frame(earlier[["user", "item"]])
    later = later[~pd.MultiIndex.from_frame(later[["user", "item"]]).isin(known)]
    hits, wanted = lists.merge(later, on=["user", "item"]), later.groupby("user").size()
    gain = (1 / np.log2(hits["rank"] + 1)).groupby(hits["user"]).sum()
    ideal = wanted.map(lambda n: (1 / np.log2(np.arange(min(n, 10)) + 2)).sum())
    return (gain / ideal).fillna(0).mean()


@pytest.mark.parametrize(
    ("model", "settings"),
    [
        ("RecentPop", []),
        ("TrendRank", []),
        ("GraphBridge", ["--rerank.method=adaptive"]),
        ("CDRIB", ["--epochs=3", "--cross_domain.blend=auto"]),
    ],
)
@pytest.mark.usefixtures("few_steps")
def test_an_export_of_the_earlier_rows_alone_scores_what_the_backtest_reports(model, settings):
    rows = pd.concat(FRAMES, names=["domain"]).reset_index(0)
    rows = rows.set_axis(["domain", "user", "item", "time"], axis=1)
    earlier = rows[rows["time"] < seconds(DATES["test"])]
    later = rows[rows["time"].between(seconds(DATES["test"]), seconds(DATES["end"]), "left")]

    def run(name, table, dates):
        table.to_csv("orders.csv", index=False)
        flags = [word for key in rows for word in (f"--{key}", key)]
        assert main(["data", "import", name, "orders.csv", *flags, "--domains", "books,films"]) == 0
        words = [
            f"--calendar_split={dates}",
            *("--metric_decimal_place=8", "--n_backtests=3", "--ranker_steps=40"),
            f"--checkpoint_dir={name}",
        ]
        assert main(["run", "--model", model, "--dataset", name, *words, *settings]) == 0
        return next(Path(name).glob("*.pth"))

    config, trained, *_, test = load_data_and_model(run("all", rows, DATES))
    reported = Trainer(config, trained).evaluate(test, load_best_model=False)
    export(run("earlier", earlier, {"valid": DATES["valid"], "test": 0}), "export")

    for role, domain in {"source": "books", "target": "films"}.items():
        assert main(["recommend", "export", "--domain", domain, "--out", "lists.csv"]) == 0
        figure = ndcg_by_pandas(read_lists("lists.csv"), earlier, later[later["domain"] == domain])
        assert figure == pytest.approx(reported[f"{role}_ndcg@10"], abs=1e-7)
        assert figure > 0


@pytest.mark.parametrize("model", ["RecentPop", "TrendRank", "DisenCDR"])
@pytest.mark.usefixtures("few_steps")
def test_no_row_after_the_cut_changes_a_list(tmp_path, model):
    def lists_with(name, frames):
        run = prepare(model, write_pair(tmp_path / name, frames), CALENDAR).fit()
        export(run.trainer.saved_model_file, name + " export", as_evaluated=True)
        return Recommender.load(name + " export").recommend([f"u{user}" for user in range(100)])

    edited = {}
    for domain, rows in FRAMES.items():
        is_late = rows["timestamp"] >= seconds(DATES["test"])
        late = rows[is_late][::2]
        new = late[:40].assign(item_id="a new hit", user_id=["a stranger", "u1"] * 20)
        edited[domain] = pd.concat(
            [new, rows[~is_late], late.assign(item_id=rows["item_id"].iloc[0])]
        )

    pd.testing.assert_frame_equal(lists_with("edited", edited), lists_with("whole", FRAMES))


def test_recent_best_sellers_beat_those_of_all_time_and_trendrank_beats_both(data):
    ever, recent, ranked = (
        prepare(model, data, CALENDAR).fit().result()["ndcg@10"]
        for model in ("PopRec", "RecentPop", "TrendRank")
    )
    assert ranked > 1.1 * recent > 1.1 * 1.5 * ever


def test_other_models_go_by_recent_popularity_and_blend_with_trendrank(data):
    def result(model, **settings):
        return prepare(model, data, CALENDAR, settings).fit().result()["ndcg@10"]

    assert result("CMF", learning_rate=0) > 1.5 * result("PopRec")
    assert result("IFMF", cross_domain={"blend": 1.0}) == result("TrendRank")


def test_the_checkpoint_holds_the_refitted_model(data, monkeypatch):
    run = prepare("BPR", data, CALENDAR, rerank={"method": "mmr"}).fit()
    expected, users = run.result(), np.unique(run.split.train.user)[:20]
    lists = full_sort_topk(users, run.model, run.test, 10).indices
    monkeypatch.delattr(Trainer, "fit")

    config, model, *_, test = load_data_and_model(run.trainer.saved_model_file)

    assert Trainer(config, model).evaluate(test, load_best_model=False) == expected
    assert torch.equal(full_sort_topk(users, model, test, 10).indices, lists)


def test_figures_are_given_apart_for_users_who_are_new_to_the_domain(data):
    run = prepare("RecentPop", data, CALENDAR).fit()
    result, lists = run.result(), run.trainer.evaluation.per_list()
    cut = seconds(DATES["test"])
    had = {
        role: set(rows["user_id"][rows["timestamp"] < cut])
        for role, rows in zip(("source", "target"), FRAMES.values(), strict=True)
    }
    is_cold = [row.user not in had[row.domain] for row in lists.itertuples()]
    assert result["cold_ndcg@10"] == pytest.approx(lists["ndcg@10"][is_cold].mean())


@pytest.mark.parametrize(("model", "loss"), [("SASRec", "CE"), ("GRU4Rec", "BPR")])
@pytest.mark.parametrize("split", [CALENDAR, {"cross_domain.split": "next"}], ids=["dates", "next"])
def test_sequential_models_read_the_merged_history(data, model, loss, split):
    run = prepare(model, data, split, SEQUENCES, loss_type=loss, epochs=1).fit()
    asked, predict = [], type(run.model).full_sort_predict
    tested = Trained(run.config, run.model, run.dataset).as_of("test")
    tested.model.full_sort_predict = lambda batch: (
        asked.append(batch) or predict(tested.model, batch)
    )

    result = run.trainer.evaluate(run.test, load_best_model=False)

    histories, popular = tested.split.histories("test"), prepare("PopRec", data, split).fit()
    for batch in asked:
        for user, items, length in zip(
            batch["user_id"], batch["item_id_list"], batch["item_length"], strict=True
        ):
            assert (
                items[:length].tolist()
                == histories.take(user[None].numpy()).rows.item[-6:].tolist()
            )
    assert result.keys() == popular.result().keys()
    users = (sorted(each.trainer.evaluation.per_list()["user"]) for each in (run, popular))
    assert next(users) == next(users)


def test_under_next_a_row_counts_though_its_item_has_no_training_row(data):
    run = prepare("PopRec", data, {"cross_domain.split": "next"}, sampled_candidates=20).fit()
    run.result()
    assert (run.split.popularity[run.split.test.item] == 0).any()
    assert len(run.trainer.evaluation.per_list()) == run.split.counted("test").sum()


def test_run_ends_with_what_a_person_can_act_on(data, capsys):
    Path("dates.yaml").write_text(f"calendar_split: {DATES}\nvalid_metric: NDCG@10")
    where = ["--dataset", "pair", "--data_path", data["data_path"], "--config_files", "dates.yaml"]
    assert main(["run", "--model", "PopRec", *where]) == 0

    run = prepare("RecentPop", data, CALENDAR).fit()
    text, recent = capsys.readouterr().out, run.result()["target_ndcg@10"]
    assert "before 2024-05-01, tested from then to 2024-06-01" in text
    (line,) = [line for line in text.splitlines() if line.split()[:2] == ["films", "recent"]]
    assert f"{recent:.4f}" in line.split()
    assert "test rows are new items" in text
    assert "below them beyond noise" in text


def test_the_benchmark_and_tune_take_a_calendar(data):
    plan = f"""{{datasets: [pair], jobs: 0, settings: {{calendar_split: {DATES}, epochs: 1}},
        models: [RecentPop, {{model: GRU4Rec, settings: {SEQUENCES}}}]}}"""
    Path("plan.yaml").write_text(plan)
    Path("space.yaml").write_text("regularization: [1, 100]")
    where = ["--data_path", data["data_path"]]

    assert main(["benchmark", "plan.yaml", "--out", "results", *where]) == 0
    search = ["-m", "IFMF", "-d", "pair", "--space", "space.yaml", f"--calendar_split={DATES}"]
    assert main(["tune", *search, "--out", "best.yaml", *where]) == 0

    results = pd.read_csv("results/results.csv").set_index(["rows", "model", "domain"])
    expected = prepare("RecentPop", data, calendar_split=DATES).fit().result()
    assert results["ndcg@10"]["all", "RecentPop", "target"] == expected["target_ndcg@10"]
    assert "2024-05-01" in Path("best.yaml").read_text()

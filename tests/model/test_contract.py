"""What holds for every registered model. A new model is tested by being registered."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import torch
from recbole.data.interaction import Interaction
from recbole.utils.case_study import full_sort_topk

from recbole_cdr_curio import Recommender
from recbole_cdr_curio.plugin.registry import BUILT_IN_MODELS
from recbole_cdr_curio.rerank.methods import METHODS
from recbole_cdr_curio.serving import export
from tests.serving.exports import as_history
from tests.support import generate, prepare, titled, write_pair

MODELS = [model.__name__ for model in BUILT_IN_MODELS]
USERS = torch.arange(1, 41)
RELOAD = """
import sys, torch, recbole_cdr_curio
from recbole.data.interaction import Interaction
from recbole.quick_start import load_data_and_model
for path in sys.argv[1:]:
    model = load_data_and_model(path)[1].eval()
    with torch.no_grad():
        users = Interaction({"user_id": torch.arange(1, 41)}).to(model.device)
        torch.save(model.full_sort_predict(users), path + ".scores")
"""
SERVE = """
import sys
from recbole_cdr_curio.cli.main import main
for folder in sys.argv[1:]:
    assert main(["recommend", folder, "--out", "lists.csv"]) == 0
assert "recbole" not in sys.modules
"""


@torch.no_grad()
def all_scores(model):
    users = Interaction({"user_id": USERS}).to(model.device)
    return model.eval().full_sort_predict(users).view(len(USERS), -1)


def fitted(name, data, **settings):
    run = prepare(name, data, settings).fit()
    run.result()  # loads the best epoch
    return run


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Four kinds of user, each of whom keeps to a quarter of either domain, and rates it well."""
    generator, frames = np.random.default_rng(0), {}
    fits = np.arange(240)[:, None] % 4 == np.arange(40) % 4
    for name in ("books", "films"):
        items = np.argsort(-3 * fits - generator.gumbel(size=fits.shape))[:, :8].ravel()
        users = np.arange(240).repeat(8)
        columns = {"user_id": users.astype(str), "item_id": [name[0] + str(i) for i in items]}
        frames[name] = pd.DataFrame(columns | {"rating": 1 + 4 * fits[users, items]})
    data = write_pair(tmp_path_factory.mktemp("planted"), frames)
    return titled(data, lambda item: f"{item[0]}{'wxyz'[int(item[1:]) % 4]}")


@pytest.fixture(scope="module")
def pair(tmp_path_factory):
    return titled(write_pair(tmp_path_factory.mktemp("data"), generate().frames))


@pytest.fixture(scope="module")
def trained(pair, tmp_path_factory):
    """Each model's run, made on first use."""
    runs, folder = {}, str(tmp_path_factory.mktemp("saved"))

    def run_of(name):
        if name not in runs:
            runs[name] = fitted(name, pair, checkpoint_dir=folder)
        return runs[name]

    return run_of


@pytest.mark.parametrize("name", sorted(set(MODELS) - {"PopRec", "RecentPop"}))
@pytest.mark.parametrize(("split", "candidates"), [("overlap", None), ("cold_start", 20)])
def test_learns_planted_tastes_in_both_directions(planted, name, split, candidates):
    settings = {"cross_domain": {"split": split}, "sampled_candidates": candidates, "epochs": 4}
    popular, result = (prepare(m, planted, settings).fit().result() for m in ("PopRec", name))

    for role in ("source", "target"):
        assert result[f"{role}_ndcg@10"] > 1.1 * popular[f"{role}_ndcg@10"]
    mean = (result["source_ndcg@10"] + result["target_ndcg@10"]) / 2
    assert result["ndcg@10"] == pytest.approx(mean, abs=1e-4)


@pytest.mark.parametrize("name", MODELS)
def test_predict_agrees_with_full_sort_predict(trained, name):
    model = trained(name).model
    expected = all_scores(model)
    users, items = torch.cartesian_prod(USERS[:8], torch.arange(1, model.n_items)).T

    with torch.no_grad():
        scores = model.predict(Interaction({"user_id": users, "item_id": items}).to(model.device))

    assert expected.isfinite().all()
    torch.testing.assert_close(scores.view(8, -1), expected[:8, 1:], rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("name", MODELS)
def test_masking_the_scores_leaves_the_model_as_it_was(trained, name):
    model = trained(name).model
    before = all_scores(model).clone()
    all_scores(model).fill_(-torch.inf)
    assert torch.equal(all_scores(model), before)


@pytest.mark.parametrize("name", MODELS)
def test_the_same_seed_gives_the_same_result(trained, pair, name):
    first, second = trained(name), fitted(name, pair)
    assert torch.equal(all_scores(first.model), all_scores(second.model))
    assert first.result() == second.result()


def test_reloading_in_a_new_process_gives_the_same_scores(trained):
    paths = {name: trained(name).trainer.saved_model_file for name in MODELS}
    subprocess.run([sys.executable, "-c", RELOAD, *paths.values()], check=True, capture_output=True)

    for name, path in paths.items():
        expected = all_scores(trained(name).model).view(-1)
        torch.testing.assert_close(torch.load(path + ".scores"), expected, msg=name)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in MODELS),
        *(("IFMF", {"rerank": {"method": m, "beta": 0.6, "exposure": 2}}) for m in METHODS),
        ("CMF", {"cross_domain.blend": "auto"}),
        ("CDRIB", {"sampled_candidates": 20}),
    ],
    ids=str,
)
@pytest.mark.usefixtures("few_steps")
def test_test_rows_change_no_list(tmp_path, name, settings):
    def lists_with(edit):
        frames = {}
        for domain, rows in generate(n_users=80).frames.items():
            place = rows.groupby("user_id").cumcount()
            parts = {"train": rows[place < 8], "valid": rows[place == 8], "test": rows[place == 9]}
            frames[domain] = parts | {"test": edit(parts["test"])}
        run = fitted(name, titled(write_pair(tmp_path / edit.__name__, frames)), **settings)
        users = run.dataset.token2id("user_id", [f"u{user}" for user in range(80)])
        top = full_sort_topk(users, run.model, run.test, 10).indices
        return run.valid_result, run.dataset.id2token("item_id", top.cpu()).tolist(), run.result()

    def unchanged(rows):
        return rows

    def scrambled(rows):
        """The new ids sort before the others, and so renumber them."""
        new = rows[:6].assign(item_id=["a new item", "another"] * 3, timestamp=2e9)
        strangers = rows[:4].assign(user_id=["a stranger", "another"] * 2)
        edited = rows.assign(item_id=rows["item_id"].to_numpy()[::-1], rating=1, timestamp=0)[5:]
        return pd.concat([new, strangers, edited])

    (*first, result), (*second, other_result) = lists_with(unchanged), lists_with(scrambled)

    assert first == second
    assert result != other_result


@pytest.mark.parametrize("name", [*MODELS, "BPR"])
def test_eight_threads_give_the_serial_answers(trained, name):
    export(trained(name).trainer.saved_model_file, "export", as_evaluated=True)
    frames = generate().frames
    histories = [as_history(frames, [f"u{user}", f"u{user + 50}"], "new ") for user in range(8)]
    histories = [pd.concat([rows, as_history(frames, ["u99"])]) for rows in histories]
    serial = list(map(Recommender.load("export").recommend_from_history, histories))

    with ThreadPoolExecutor(8) as threads:  # freshly loaded, so that they race to fill any cache
        together = threads.map(Recommender.load("export").recommend_from_history, histories * 4)

    for lists, expected in zip(together, serial * 4, strict=True):
        pd.testing.assert_frame_equal(lists, expected, check_exact=True)


def test_exports_load_and_serve_without_recbole(trained):
    for name in MODELS:
        export(trained(name).trainer.saved_model_file, name, as_evaluated=True)
    subprocess.run([sys.executable, "-c", SERVE, *MODELS], check=True)

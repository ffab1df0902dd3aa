"""Every example in the manual runs, in order, on small files under the names that it uses."""

import re
import shlex
from pathlib import Path

import pandas as pd
import pytest

from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.plugin.registry import MODEL_DEFAULTS
from tests.support import generate, prepare, write_pair, write_single

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "dataset" / "README.md", *sorted(ROOT.glob("docs/*.md"))]
# Other tests run these: they download, take minutes, or need files that are RecBole's.
ELSEWHERE = re.compile(r"data get|properties/plans|curio script|^make|-m benchmarks|--nproc")
# The file that a page's first YAML block stands for.
YAML_FILES = {
    "benchmarking": "plan.yaml",
    "research": "mine.yaml",
    "tuning": "space.yaml",
    "recbole-cdr": "books-films.yaml",
}


def blocks(page):
    return re.findall(r"```(\w*)\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def commands(code):
    for line in code.replace("\\\n", " ").splitlines():
        if not ELSEWHERE.search(line) and (words := shlex.split(line, comments=True)):
            yield ["run", *words[2:]] if words[0] == "python" else words[1:]


@pytest.fixture
def files(tmp_path, monkeypatch, few_steps):
    for settings in MODEL_DEFAULTS.values():
        monkeypatch.setitem(settings, "epochs", 1)
    for key, value in {"n_backtests": 2, "ranker_steps": 10}.items():
        monkeypatch.setitem(MODEL_DEFAULTS["TrendRank"], key, value)
    frames = generate().frames
    for frame in frames.values():
        frame["user_id"] = frame["user_id"].replace({"u50": "196", "u51": "A17", "u52": "A18"})
        frame["item_id"] = frame["item_id"].replace({"f0": "B00412"})
    for name in ("ml-100k-pair", "game-video-cold", "sport-phone-overlap"):
        write_pair(Path("dataset"), frames, name)

    names = {"user_id": "customer", "item_id": "sku", "timestamp": "date"}
    for name, frame in frames.items():
        write_single(Path("dataset"), frame, name)
        frame.rename(columns=names).to_csv(f"{name}.csv", index=False)
    orders = pd.concat(frames, names=["category"]).reset_index(0)
    orders = orders.rename(columns=names).assign(department=orders["category"].to_numpy())
    orders.assign(market=["de", "fr"] * (len(orders) // 2)).to_csv("orders.csv", index=False)
    products = orders[["sku"]].drop_duplicates().assign(title=lambda table: "The " + table["sku"])
    products.assign(description="").to_csv("products.csv", index=False)
    reviews = frames["films"].set_axis(["user", "product", "stars", "time"], axis=1)
    reviews.to_parquet("reviews.parquet")
    Path("ratings.dat").write_text(reviews.to_csv(header=False, index=False).replace(",", "::"))
    Path("friends.csv").write_text("user,friend\nu1,u2\n")
    Path("newcomers.csv").write_text("user,item\nnew,f1\nnew,f2\n")
    Path("a.yaml").write_text("topk: [5, 10]")
    Path("b.yaml").write_text("dropout: 0.1")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]


@pytest.mark.parametrize(
    "page",
    [
        page
        for page in PAGES
        if page.stem != "adding-a-model"  # run by the benchmark's tests
        and any(
            kind == "python" or (kind == "sh" and any(commands(code)))
            for kind, code in blocks(page)
        )
    ],
    ids=lambda page: page.stem,
)
def test_examples_run(files, page):
    if name := YAML_FILES.get(page.stem):
        Path(name).write_text(next(code for kind, code in blocks(page) if kind == "yaml"))
    if page.stem == "serving":
        prepare("GraphBridge", dataset="ml-100k-pair").fit()

    namespace = {}
    for kind, code in blocks(page):
        if kind == "python":
            exec(code, namespace)
        for words in commands(code) if kind == "sh" else []:
            extra = {
                "import": ["--replace"],
                "tune": ["--trials", "2"],
                "benchmark": ["--jobs", "0"],
            }
            quicker = next((extra[word] for word in words[:2] if word in extra), [])
            assert main([*words, *quicker]) == 0, words

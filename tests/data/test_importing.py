import shlex
from pathlib import Path

import pandas as pd
import pytest
import yaml

from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.data import layout
from recbole_cdr_curio.io.atomic import read_atomic

IDS = "--user user --item item"
FILES = {
    "books.csv": "user,item,stars,day\nann,b,1,30\nann,b,2,30\nbo,b,3,5\nann,b,4,10\nann,b,5,\n",
    "films.csv": "customer,item\nann,f\ncy,b\n",
    "all.csv": "user,item,kind\nann,b,Books\nann,f,../A: B\nbo,t,1e5\nbo,c, books\nann,t,1e5\n",
    "links.csv": "who,trusts\nann,bo\nann,bo\nbo,bo\nann,stranger\nbo,ann\n",
    "header.csv": "user,item\n",
    "numbers.csv": "user,item,stars\n1,2,\n3,4,\n",
}
SHOP = Path("dataset/shop")


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)

    def run(arguments, status=0):
        assert main(["data", "import", *shlex.split(arguments)]) == status
        return capsys.readouterr()[status]

    return run


def rows(file):
    return read_atomic(SHOP / file, id_fields=["user_id", "item_id"]).to_numpy().tolist()


def settings():
    return yaml.safe_load((SHOP / "shop.yaml").read_text(encoding="utf-8"))


def test_two_files_are_two_domains_named_after_them(run):
    report = run("shop books.csv films.csv --user user --user customer --item item")
    assert settings() == {
        "source_domain": {"dataset": "books"},
        "target_domain": {"dataset": "films"},
        "cross_domain": {"split": "overlap", "evaluate": "both"},
        "valid_metric": "NDCG@10",
    }
    assert rows("films/films.inter") == [["ann", "f"], ["cy", "b"]]
    assert "1 users are in both" in report


def test_one_file_may_lack_a_column_that_the_other_has(run):
    run(f"shop books.csv all.csv {IDS} --rating stars --rating '' --domains a,b")
    assert rows("a/a.inter") == [["bo", "b", 3], ["ann", "b", 5]]
    assert rows("b/b.inter")[0] == ["ann", "b"]


def test_of_repeated_rows_the_latest_stays(run):
    report = run(f"shop books.csv {IDS} --rating stars --time day")
    assert rows("shop.inter") == [["ann", "b", 2, 30], ["bo", "b", 3, 5]]
    assert "read 5 rows" in report and "dropped 3 rows" in report
    assert settings() == {"cross_domain": {"seed": 2020}, "valid_metric": "NDCG@10"}


def test_a_category_parts_one_file_and_its_text_stays_out_of_paths(run):
    report = run(f"shop all.csv {IDS} --domain kind --domains '../A: B,Books' --split cold_start")
    assert settings()["source_domain"] == {"dataset": "_A_B", "name": "../A: B"}
    assert settings()["cross_domain"]["split"] == "cold_start"
    assert rows("_A_B/_A_B.inter") == [["ann", "f"]]
    assert rows("Books/Books.inter") == [["ann", "b"], ["bo", "c"]]
    assert "dropped 2 of other domains" in report


def test_a_dropped_category_that_looks_like_a_kept_one_is_pointed_out(run):
    Path("all.csv").write_text(FILES["all.csv"] + "cy,b,Books.\n")
    report = run(f"shop all.csv {IDS} --domain kind --domains books")
    assert "look like 'books': 'Books.' (1 rows)" in report
    assert rows("shop.inter") == [["ann", "b"], ["bo", "c"]]


def test_spreadsheet_serials_are_not_ordered_against_dates(run):
    Path("dated.csv").write_text("user,item,day\nann,f,2024-01-31\n")
    assert "cannot be ordered" in run(f"shop books.csv dated.csv {IDS} --time day", status=1)


def test_a_domain_named_like_a_number_is_quoted_for_recbole(run):
    run(f"shop all.csv {IDS} --domain kind --domains books,1e5")
    assert "'1e5'" in (SHOP / "shop.yaml").read_text()


def test_domains_whose_safe_names_collide_stay_apart(run):
    run(f"shop books.csv all.csv {IDS} --domains 'a b,a/b'")
    assert (len(rows("a_b_1/a_b_1.inter")), len(rows("a_b_2/a_b_2.inter"))) == (2, 5)


def test_ids_stay_text(run):
    ids = ["007", "7", "NA", "null", "[PAD]", "1e5", "中文", " a b ", "a,b", '"q', "a\tb", "=1"]
    pd.DataFrame({"user": ids, "item": ids[::-1]}).to_csv("odd.csv", index=False)
    assert "keep spaces around them" in run(f"shop odd.csv {IDS}")
    assert rows("shop.inter") == [list(pair) for pair in zip(ids, ids[::-1], strict=True)]


@pytest.mark.parametrize("header", [True, False])
def test_links_join_two_known_users_once(run, header):
    if not header:
        Path("links.csv").write_text(FILES["links.csv"].partition("\n")[2])
    assert "read 5 links, dropped 3" in run(f"shop books.csv {IDS} --links links.csv")
    links = read_atomic(SHOP / "shop.net").to_dict("list")
    assert links == {"source_id": ["ann", "bo"], "target_id": ["bo", "ann"]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("../x books.csv", "cannot name a data set"),
        (".. books.csv", "cannot name a data set"),
        ("ml-100k books.csv", "built-in"),
        ("shop absent.csv", "absent.csv: No such file"),
        ("shop header.csv", "no rows below the header"),
        ("shop films.csv", 'it has "customer", "item". Name the user column with --user'),
        ("shop books.csv numbers.csv", "books has 2 ('bo', 'ann') and numbers has 2 ('1', '3')"),
        ("shop books.csv books.csv", "a name of its own"),
        ("shop books.csv all.csv numbers.csv", "one domain or two"),
        ("shop books.csv --split overlap", "--split needs two domains"),
        ("shop books.csv --domains a,b", "--domains needs --domain"),
        ("shop books.csv all.csv --domain kind", "--domain parts one file"),
        ("shop books.csv --rating item", "given twice"),
        ("shop books.csv --links numbers.csv", "no row links two users"),
        ("shop numbers.csv --rating stars", 'the column "stars" is empty'),
        ("shop all.csv --domain kind", "'1e5' (2 rows)"),
        ("shop all.csv --domain kind --domains books,toys", "no row has the domain 'toys'"),
    ],
)
def test_a_refusal_is_one_line_and_writes_nothing(run, arguments, message):
    error = run(f"{arguments} {IDS}", status=1)
    assert message in error and error.count("\n") == 1
    assert {path.name for path in Path().iterdir()} == set(FILES)


def test_a_header_is_not_taken_for_a_row(run):
    assert "row 1 looks like a header" in run("shop numbers.csv --user 1 --item 2", status=1)


def test_a_set_is_replaced_only_when_told_and_never_by_halves(run, monkeypatch):
    run(f"shop books.csv {IDS} --links links.csv")
    assert "--replace" in run(f"shop numbers.csv {IDS}", status=1)

    def fill_disk(*_):
        raise OSError("No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(layout, "write_settings", fill_disk)
        run(f"shop numbers.csv {IDS} --replace", status=1)
    assert rows("shop.inter") == [["bo", "b"], ["ann", "b"]]

    run(f"shop numbers.csv {IDS} --replace")
    assert rows("shop.inter") == [["1", "2"], ["3", "4"]]
    assert not (SHOP / "shop.net").exists()


def test_replace_deletes_neither_the_input_nor_a_folder_that_is_no_data_set(run):
    run(f"shop books.csv {IDS}")
    inside = Path("all.csv").rename(SHOP / "all.csv")
    assert "would be deleted" in run(f"shop {inside} {IDS} --replace", status=1)
    assert "no data set" in run(f"dataset books.csv {IDS} --data_path . --replace", status=1)
    assert inside.exists()

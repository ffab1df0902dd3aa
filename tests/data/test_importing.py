import shlex
from pathlib import Path

import pandas as pd
import pytest
import yaml

from recbole_cdr_curio.cli.main import main
from recbole_cdr_curio.data import layout
from recbole_cdr_curio.data.importing.stars import middle_of_scale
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
        "import_columns": {"user": ["user", "customer"], "item": ["item"]},
    }
    assert rows("films/films.inter") == [["ann", "f"], ["cy", "b"]]
    assert "1 users are in both" in report
    assert "1 item ids occur in both domains; each domain keeps its own items" in report


def test_one_file_may_lack_a_column_that_the_other_has(run):
    run(f"shop books.csv all.csv {IDS} --rating stars --rating '' --domains a,b")
    assert rows("a/a.inter") == [["bo", "b", 3], ["ann", "b", 5]]
    assert rows("b/b.inter")[0] == ["ann", "b"]


def test_of_repeated_rows_the_latest_stays(run):
    report = run(f"shop books.csv {IDS} --rating stars --time day --split overlap")
    assert rows("shop.inter") == [["ann", "b", 2, 30], ["bo", "b", 3, 5]]
    assert "read 5 rows" in report and "dropped 3 rows" in report
    assert settings()["cross_domain"] == {"seed": 2020} and "calendar_split" not in settings()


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
        ("shop books.csv numbers.csv", "books has 2 ('ann', 'bo') and numbers has 2 ('1', '3')"),
        ("shop books.csv books.csv", "a name of its own"),
        ("shop books.csv --split cold_start", "cold_start needs two domains"),
        ("shop books.csv --split calendar", "since books has no times"),
        ("shop books.csv --split next", "needs --time"),
        ("shop books.csv --min-rating 3", "needs --rating"),
        ("shop books.csv --rating stars --min-rating 6", "ratings that reach it"),
        ("shop books.csv --domains a,b", "--domains needs --domain"),
        ("shop books.csv all.csv --domain kind", 'books.csv: no column "kind"'),
        ("shop books.csv --rating item", "given twice"),
        ("shop books.csv --links numbers.csv", "no row links two users"),
        ("shop numbers.csv --rating stars", 'the column "stars" is empty'),
        ("shop all.csv --domain user", "holds user ids"),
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
        patch.setattr(layout, "write_table", fill_disk)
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


def write_log(name="log.csv", n=20, **columns):
    plain = {"user": [f"u{k % 5}" for k in range(n)], "item": [f"i{k}" for k in range(n)]}
    plain |= {"day": range(n), "stars": [k % 5 + 1 for k in range(n)]}
    pd.DataFrame(plain | columns).to_csv(name, index=False)


def test_the_encoding_serves_every_file_and_a_packed_file_keeps_its_name(run):
    pd.DataFrame({"user": ["zoë", "bo"], "item": "i"}).to_csv("toys.csv.gz", encoding="cp1252")
    Path("links.csv").write_text("zoë,bo\n", encoding="cp1252")
    run(f"shop books.csv toys.csv.gz {IDS} --links links.csv --encoding cp1252")
    assert rows("toys/toys.inter")[0] == ["zoë", "i"] and rows("shop.net") == [["zoë", "bo"]]


@pytest.mark.parametrize("guest", ["", "0", "NULL", "\\N", "Guest"])
def test_guests_do_not_become_one_customer(run, guest):
    write_log(user=[guest] * 7 + [f"u{k}" for k in range(13)])
    assert "skipped 7 " in run(f"shop log.csv {IDS}")
    assert len(rows("shop.inter")) == 13
    write_log(user=[guest] * 15 + [f"u{k}" for k in range(5)])
    assert "15 " in run(f"shop log.csv {IDS} --replace", status=1)


def test_the_busiest_user_may_be_number_0(run):
    write_log(user=[0] * 8 + [1, 2, 3, 4] * 3)
    assert "kept 8 rows whose user is '0'" in run(f"shop log.csv {IDS}")
    assert len(rows("shop.inter")) == 20


def test_ids_that_have_been_floats_are_not_counted_twice(run):
    write_log(n=4, user=["1.0", "3.0", "1", "5"])
    assert "count as two" in run(f"shop log.csv {IDS}")
    assert "two ways, such as '1' and '1.0'" in run(f"pair log.csv numbers.csv {IDS}", status=1)


@pytest.mark.parametrize(
    ("counts", "middle"),
    [
        ({1: 6, 2: 11, 3: 27, 4: 34, 5: 21}, 3),
        ({1: 30, 2: 25, 3: 15, 4: 15, 5: 15}, 3),
        ({1: 18, 5: 100}, 3),
        ({0.5: 1, 2: 7, 3.5: 13, 5: 14}, 2.75),
        ({0: 1, 1: 2, 3: 5, 4: 9}, 2.5),
        (dict.fromkeys(range(1, 11), 1), 5.5),
        ({1: 70, 2: 18, 3: 6, 4: 4, 5: 2}, None),
        ({1: 20, 2: 35, 3: 25, 4: 13, 5: 7}, None),
        ({n: 100 // n for n in range(1, 11)}, None),
        ({1: 1, 40: 5, 300: 5}, None),
        ({1.99: 1, 3.49: 5, 4.99: 9}, None),
        ({0: 5, 1: 9}, None),
        ({5: 3, 10: 9}, None),
    ],
)
def test_stars_are_told_from_counts_and_prices(counts, middle):
    ratings = pd.Series(list(counts), dtype=float).repeat(list(counts.values()))
    assert middle_of_scale(ratings, "score") == middle
    assert middle_of_scale(ratings, "Order Qty") is None


@pytest.mark.parametrize(
    ("flags", "expected"), [("", 3), ("--min-rating 3.5", 3.5), ("--min-rating off", None)]
)
def test_low_ratings_stay_in_the_files_under_a_min_rating(run, flags, expected):
    write_log()
    report = run(f"shop log.csv {IDS} --rating stars {flags}")
    assert settings().get("min_rating") == expected and len(rows("shop.inter")) == 20
    assert (f"min_rating: {expected}" in report) == (expected is not None)


def test_one_domains_stars_set_no_bar_for_anothers_quantities(run):
    write_log()
    write_log("food.csv", stars=[1] * 17 + [2, 2, 4])
    assert "not on one scale" in run(f"shop log.csv food.csv {IDS} --rating stars")
    assert "min_rating" not in settings()


def test_numbered_columns_are_not_recorded(run):
    Path("bare.csv").write_text("1,2\n3,4\n")
    run("shop bare.csv --user 1 --item 2")
    assert "import_columns" not in settings()


@pytest.mark.parametrize(
    ("arguments", "cross_domain", "is_calendar"),
    [
        ("log.csv", {"seed": 2020}, True),
        ("log.csv toys.csv", {"evaluate": "both"}, True),
        ("log.csv --split next", {"split": "next", "seed": 2020}, False),
        ("log.csv toys.csv --split next", {"split": "next", "evaluate": "both"}, False),
        ("log.csv toys.csv --split overlap", {"split": "overlap", "evaluate": "both"}, False),
        ("log.csv toys.csv --time day --time ''", {"split": "overlap", "evaluate": "both"}, False),
    ],
)
def test_the_split_is_by_the_calendar_where_there_are_times(
    run, arguments, cross_domain, is_calendar
):
    write_log(day=[None, *range(19)])
    write_log("toys.csv")
    run(f"shop {arguments} {IDS}" + " --time day" * ("--time" not in arguments))
    assert settings()["cross_domain"] == cross_domain
    assert settings().get("calendar_split") == (
        {"valid": 0.1, "test": 0.1} if is_calendar else None
    )


@pytest.mark.parametrize(("days", "fits"), [([1], False), ([1, 2], False), ([1, 2, 3], True)])
def test_a_calendar_split_needs_three_different_times(run, days, fits):
    write_log(n=18, day=days * (18 // len(days)))
    assert ("differ too little" not in run(f"shop log.csv {IDS} --time day")) == fits
    assert ("calendar_split" in settings()) == fits


@pytest.mark.parametrize("split", ["calendar", "next"])
def test_a_split_by_time_keeps_repeated_purchases(run, split):
    run(f"shop books.csv {IDS} --rating stars --time day --split {split}")
    assert [row[2] for row in rows("shop.inter")] == [2, 3, 4, 5]


def edit(old, new):
    text = (SHOP / "shop.yaml").read_text()
    assert old in text
    (SHOP / "shop.yaml").write_text(text.replace(old, new, 1))


def test_replace_keeps_edits_and_renews_the_rest(run):
    write_log()
    write_log("toys.csv")
    run(f"shop log.csv toys.csv {IDS} --rating stars")
    edit("valid_metric: NDCG@10", "# ours\nvalid_metric: Hit@10\nlearning_rate: 1e-3  # tuned")
    edit("evaluate: both", "evaluate: both, cold_ratio: 1e-1")
    edit("dataset: toys", "dataset: toys, name: Toys")
    write_log("games.csv", stars=[*range(1, 11)] * 2)
    write_log("toys.csv", stars=[*range(1, 11)] * 2)
    for _ in range(2):
        report = run(f"shop toys.csv games.csv {IDS} --rating stars --time day --replace")
        assert settings() == {
            "source_domain": {"dataset": "toys", "name": "Toys"},
            "target_domain": {"dataset": "games"},
            "cross_domain": {"evaluate": "both", "cold_ratio": 0.1},
            "calendar_split": {"valid": 0.1, "test": 0.1},
            "min_rating": 5.5,
            "valid_metric": "Hit@10",
            "learning_rate": "1e-3",
            "import_columns": {
                "user": ["user"],
                "item": ["item"],
                "rating": ["stars"],
                "time": ["day"],
            },
        }
        assert "Kept your edits" in report
    text = (SHOP / "shop.yaml").read_text()
    assert "# ours\nvalid_metric: Hit@10\nlearning_rate: 1e-3  # tuned\n" in text


@pytest.mark.parametrize(("written", "value"), [("min_rating: 4\n", 4), ("", None)])
def test_flags_given_now_win_over_edits(run, written, value):
    write_log()
    command = f"shop log.csv {IDS} --rating stars --time day --replace"
    run(command)
    edit("min_rating: 3\n", written)
    edit("test: 0.1", "test: 17")
    run(f"{command} --split calendar")
    assert settings().get("min_rating") == value and settings()["calendar_split"]["test"] == 17
    run(f"{command} --split next --min-rating 2")
    assert settings()["min_rating"] == 2 and "calendar_split" not in settings()


@pytest.mark.parametrize(
    ("split", "added", "n_rows"),
    [("overlap", "", 4), ("cold_start", "", 2), ("overlap", "time_split: {history: 0.5}\n", 2)],
)
def test_the_first_releases_yaml_is_told_from_its_edits(run, split, added, n_rows):
    SHOP.mkdir(parents=True)
    (SHOP / "shop.yaml").write_text(
        "source_domain: {dataset: a_b, name: a b}\ntarget_domain: {dataset: films}\n"
        f"cross_domain: {{split: {split}, evaluate: both}}\nvalid_metric: NDCG@10\n"
        f"epochs: 7\n{added}"
    )
    write_log(user="ann")
    for _ in range(2):
        run(f"shop books.csv log.csv {IDS} --time day --replace")
        is_edited = n_rows == 2
        assert settings()["cross_domain"].get("split") == (split if is_edited else None)
        assert ("calendar_split" in settings()) != is_edited
        assert ("time_split" in settings()) == bool(added)
        assert settings()["source_domain"] == {"dataset": "books"} and settings()["epochs"] == 7
        assert len(rows("books/books.inter")) == n_rows


def test_a_broken_yaml_is_not_replaced(run):
    run(f"shop books.csv {IDS}")
    edit("NDCG@10", "[mine")
    assert "Mend or delete it" in run(f"shop books.csv {IDS} --replace", status=1)
    assert "[mine" in (SHOP / "shop.yaml").read_text()

from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from recbole_cdr_curio.data.importing import Sources, import_set
from recbole_cdr_curio.data.write_split import write_split
from tests.support import generate, prepare


@pytest.mark.parametrize("linked", [False, True])
def test_the_copy_has_the_products_and_their_links(tmp_path, linked):
    frames = [f.assign(item_id=pd.factorize(f["item_id"])[0]) for f in generate(60).frames.values()]
    frames[1] = frames[1][frames[1]["item_id"] != 2]
    items = pd.DataFrame({"item": [1, 2, "new"], "domain": ["a", "b", "b"], "about": "Some text"})
    items = items.assign(title=['A "b"', "c", ""], emb=[[0.1, 2], [3, 4], None])
    columns = {"user": ["user_id"], "item": ["item_id"]}
    options = {"text": ["title", "about"], "vectors": "emb", "shared_items": not linked}
    import_set("shop", tmp_path, Sources(frames, columns, ["a", "b"], items=items, **options))
    Path("ids.link").write_text("source_item_id:token\ttarget_item_id:token\n1\t3\n4\t2\n")
    link = {"item_link_file_path": "ids.link"} if linked else {}
    run = prepare("PopRec", dataset="shop", data_path=tmp_path, **link).fit()
    write_split(run.split, tmp_path / "copy")
    copy = prepare("PopRec", dataset="copy", data_path=tmp_path).fit()

    assert copy.result() == run.result()
    assert run.split.catalogue.is_offered.sum() == 2 and len(run.split.products) >= 3
    for part in ("catalogue", "products"):
        one, other = (getattr(each.split, part) for each in (run, copy))
        for field in fields(one):
            assert np.array_equal(getattr(one, field.name), getattr(other, field.name)), field.name

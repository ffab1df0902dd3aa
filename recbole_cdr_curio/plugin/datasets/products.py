"""The product table, from the domains' `.item` files."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from recbole.config import Config

from recbole_cdr_curio.core.catalogue import Catalogue, listed
from recbole_cdr_curio.core.errors import DataError
from recbole_cdr_curio.core.products import Products, read_vectors
from recbole_cdr_curio.io.atomic import read_atomic, read_header

TITLE = "(?i)title|name"


@dataclass(frozen=True)
class ItemFile:
    path: Path
    id_field: str
    seq_separator: str
    dialect: dict[str, Any]

    @property
    def types(self) -> dict[str, str]:
        """Of its fields other than the id; none if there is no such file."""
        header = read_header(self.path, **self.dialect) if self.path.is_file() else {}
        return {field: kind for field, kind in header.items() if field != self.id_field}

    def read(self, fields: Sequence[str]) -> pd.DataFrame:
        """Those of `fields` that it has, by raw id."""
        if not self.path.is_file():
            return pd.DataFrame(index=pd.Index([], dtype=object))
        wanted = {self.id_field, *self.types.keys() & fields}
        table = read_atomic(self.path, wanted, id_fields=[self.id_field], **self.dialect)
        if self.id_field not in table:
            raise DataError(f'{self.path}: there is no field "{self.id_field}".')
        return table.drop_duplicates().set_index(self.id_field)

    def tokens(self) -> dict[str, pd.Series]:
        """Each token field: a token a line, by raw id."""
        kinds = {field: kind for field, kind in self.types.items() if kind.startswith("token")}
        table = self.read(list(kinds))
        for field in (field for field, kind in kinds.items() if kind == "token_seq"):
            table[field] = table[field].str.split(self.seq_separator, regex=False)
        return {field: table[field].explode().replace("", None).dropna() for field in kinds}


def read_products(files: Sequence[ItemFile], catalogue: Catalogue, config: Config) -> Products:
    """Unless `item_text` or `item_vectors` says otherwise, every token_seq field is text."""
    types = {field: kind for file in files for field, kind in file.types.items()}
    text, vectors = config["item_text"], [config["item_vectors"]] if config["item_vectors"] else []
    if text is None:
        text = [field for field, kind in types.items() if kind == "token_seq" and not vectors]
    text = [text] if isinstance(text, str) else text
    for missing in {*text, *vectors} - types.keys():
        have = listed(list(types)) if types else "none"
        raise DataError(f'No .item file has the field "{missing}"; their fields are {have}.')
    titles = [*(field for field in (*text, *types) if re.search(TITLE, field)), *text][:1]

    tables = []
    for domain, file in zip(catalogue.domains, files, strict=True):
        table = file.read([*text, *titles, *vectors])
        for repeated in table.index[table.index.duplicated()]:
            raise DataError(f'{file.path} describes the product "{repeated}" twice. Keep one line.')
        places = pd.Index(catalogue.raw_ids[domain.items]).get_indexer(table.index)
        numbers = np.where(places < 0, 0, places + domain.start)
        tables.append(table.assign(**{":domain": domain.index, ":item": numbers}))
    table = pd.concat(tables)
    return Products(
        table[":domain"].to_numpy(np.int64),
        table.index.to_numpy(object),
        table[":item"].to_numpy(np.int64),
        Products.joined(table, titles),
        Products.joined(table, text),
        read_vectors(table[vectors[0]], "The .item files") if vectors else None,
    )

"""Tables as Markdown. Whatever a name holds, it stays text."""

import re

from recbole_cdr_curio.experiment.tables import Cell, ReportTable

# Spaces as wide as what they stand for, which Markdown does not collapse.
BLANKS = str.maketrans(dict.fromkeys("±0123456789", "\u2007") | {".": "\u2008", " ": "\u00a0"})


def markdown(table: ReportTable) -> str:
    columns = []
    for place, (heading, *cells) in enumerate(zip(table.header, *table.body, strict=True)):
        is_text = place < table.text_columns
        texts = [markdown_text(cell.text) for cell in cells] if is_text else _figures(cells)
        name = markdown_text(str(heading))
        width = max(3, *map(len, [name, *texts]))
        rule = ":".ljust(width, "-") if is_text else ":".rjust(width, "-")
        columns.append(
            [(str.ljust if is_text else str.rjust)(t, width) for t in (name, rule, *texts)]
        )
    grid = "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
    parts = [f"## {markdown_text(table.title)}", grid, "\n".join(map(markdown_text, table.notes))]
    return "\n\n".join(filter(None, parts)) + "\n"


def markdown_text(text: str) -> str:
    # An underscore inside a word, and a < before a space, are plain already.
    special = r"[\\`*\[\]|&~$#]|<(?! )|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(text.split()))


def _figures(cells: list[Cell]) -> list[str]:
    """All that follows the digits is equally wide, both as plain text and when rendered."""
    absent = next((f" {f'± {c.deviation}'.translate(BLANKS)}" for c in cells if c.deviation), "")
    stars = "  " * any(cell.best for cell in cells)
    return [
        f"{cell.mark} ".lstrip()
        + (f"**{cell.text}**" if cell.best else markdown_text(cell.text) + stars)
        + (f" ± {cell.deviation}" if cell.deviation else absent * bool(cell.text))
        for cell in cells
    ]

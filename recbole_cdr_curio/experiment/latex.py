"""Tables as LaTeX that needs only booktabs, and fits the page of a plain `article`.

Lengths are in em of `\\small`, and are estimated a little too high.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from recbole_cdr_curio.experiment.tables import BETTER, OTHER_VERSION, WORSE, Cell, ReportTable

LINE_WIDTH, PAGE_LINES = 37.0, 44
WAITING_FLOATS = 40  # LaTeX stops once 52 wait for a page
GAP = 0.9  # between two columns; a mark stands in it
TEXT_WIDTH = 11.0  # what figures leave to a column of long labels
HEADER_WIDTH = 4.0  # a heading that is wider, and wider than its figures, has a word on each line
WORD_WIDTH = 8.5  # a wider word may be broken after a sign, or else anywhere
PIECE = re.compile(r"(?:[^._=/-]|\.(?=\d))+[._=/-]?|.")
GREEK = "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"


def _greek(letter: str) -> str:
    name = unicodedata.name(letter).split()[-1].replace("LAMDA", "LAMBDA")
    return f"$\\{name.title() if letter.isupper() else name.lower()}$"


ESCAPES = str.maketrans(
    {character: f"\\{character}" for character in "&%$#_{}"}
    | {letter: _greek(letter) for letter in GREEK}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
        "[": "{[}",  # after a line break, these two would be read as its options
        "*": "{*}",
        OTHER_VERSION: r"$\dagger$",
        BETTER: r"$^{\uparrow}$",
        WORSE: r"$^{\downarrow}$",
    }
)


def latex(tables: list[ReportTable]) -> str:
    """A table's label is `tab:` and its title's words, as in `tab:shop-without-twins`."""
    floats, used = [], Counter[str]()
    for table in tables:
        name = "-".join(re.findall("[a-z0-9]+", table.title.lower())) or "results"
        for page, tabulars in enumerate(_pages(table)):
            used[name] += 1
            label = name if used[name] == 1 else f"{name}:{used[name]}"
            floats.append(_float(table, label, tabulars, continued=page > 0))
    for place in range(WAITING_FLOATS, len(floats), WAITING_FLOATS):
        floats[place] = f"\\clearpage\n{floats[place]}"
    return "\n".join(floats)


def _float(table: ReportTable, label: str, tabulars: list[str], continued: bool) -> str:
    notes = rf"\par\smallskip\footnotesize\raggedright {_prose(' '.join(table.notes))}\par"
    lines = [
        r"\begin{table}[htbp]",
        rf"\caption{{{_prose(table.title)}{' (continued)' * continued}}}",
        rf"\label{{tab:{label}}}",
        r"\smallskip\centering\small\setlength{\tabcolsep}{0.45em}",
        "\n\\par\\medskip\n".join(tabulars),
        *([notes] if table.notes else []),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _pages(table: ReportTable) -> Iterator[list[str]]:
    """A float cannot be broken, so what one page does not hold goes into the next."""
    around = sum(math.ceil(_width(text) / LINE_WIDTH) for text in (table.title, *table.notes))
    room, used = max(PAGE_LINES - around, PAGE_LINES / 2), 0.0
    page: list[str] = []
    for tabular, height in _tabulars(table, room):
        if page and used + height > room:
            yield page
            page, used = [], 0
        page.append(tabular)
        used += height
    yield page


def _tabulars(table: ReportTable, room: float) -> Iterator[tuple[str, float]]:
    """Each with its height in lines."""
    texts = list(range(table.text_columns))
    for figures in _blocks(table):
        left = LINE_WIDTH - sum(_column_width(table, column) for column in figures)
        widths = _shared([_column_width(table, column) for column in texts], left)
        head = 3.0 + max(len(_heading(table, column)) for column in texts + figures)
        rows: list[list[Cell]] = []
        height = head
        for row in table.body:
            # Wrapped text leaves the end of each line empty.
            wrapped = [_width(row[c].text) / (widths[c] - GAP) for c in texts]
            lines = max(math.ceil(1.4 * each) if each > 1 else 1 for each in wrapped)
            lines = max(lines, 1 + any(row[column].deviation for column in figures))
            if rows and height + lines > room:
                yield _tabular(table, widths, figures, rows), height
                rows, height = [], head
            rows.append(row)
            height += lines
        yield _tabular(table, widths, figures, rows), height


def _blocks(table: ReportTable) -> list[list[int]]:
    """The columns of figures, in runs that fit a line. A domain that fits one is kept whole."""
    texts = range(table.text_columns)
    room = LINE_WIDTH - sum(min(_column_width(table, column), TEXT_WIDTH) for column in texts)
    blocks: list[list[int]] = [[]]

    def fits(columns: list[int]) -> bool:
        return sum(_column_width(table, column) for column in columns) <= room

    figures = range(table.text_columns, len(table.header))
    for _, group in groupby(figures, lambda column: table.header[column].group):
        columns = list(group)
        if blocks[-1] and not fits(blocks[-1] + columns):
            blocks.append([])
        for column in columns:
            if blocks[-1] and not fits([*blocks[-1], column]):
                blocks.append([])
            blocks[-1].append(column)
    return blocks


def _shared(wanted: list[float], room: float) -> list[float]:
    """Narrow columns get what they want, and the others equal parts of the rest."""
    widths = list(wanted)
    for done, column in enumerate(sorted(range(len(wanted)), key=wanted.__getitem__)):
        widths[column] = min(wanted[column], room / (len(wanted) - done))
        room -= widths[column]
    return widths


def _tabular(
    table: ReportTable, widths: list[float], figures: list[int], rows: list[list[Cell]]
) -> str:
    def line(texts: list[str], others: list[str]) -> str:
        ragged = [
            rf"\raggedright\hangindent=1em\relax {_prose(text, width - GAP - 1)}"
            for text, width in zip(texts, widths, strict=True)
        ]
        return " & ".join(ragged + others) + r" \tabularnewline"

    sides = "".join(f"p{{{width - GAP:.1f}em}}" for width in widths) + "r" * len(figures)
    count = table.text_columns
    headings = [_stacked(list(map(_escaped, _heading(table, c))), "b") for c in figures]
    lines = [
        rf"\begin{{tabular*}}{{\linewidth}}{{@{{\extracolsep{{\fill}}}}{sides}}}",
        r"\toprule",
        *_groups(table, figures),
        line([heading.name for heading in table.header[:count]], headings),
        r"\midrule",
        *(line([c.text for c in row[:count]], [_figure(row[c]) for c in figures]) for row in rows),
        r"\bottomrule",
        r"\end{tabular*}",
    ]
    return "\n".join(lines)


def _groups(table: ReportTable, figures: list[int]) -> list[str]:
    cells, rules = [""] * table.text_columns, []
    first = table.text_columns + 1
    for name, group in groupby(figures, lambda column: table.header[column].group):
        widths = [_column_width(table, column) for column in group]
        text = _escaped(name)
        if _width(name) > (room := sum(widths) - GAP):
            text = rf"\parbox[b]{{{room:.1f}em}}{{\centering {_prose(name, room)}}}"
        cells.append(rf"\multicolumn{{{len(widths)}}}{{c}}{{{text}}}")
        if name:
            rules.append(rf"\cmidrule(lr){{{first}-{first + len(widths) - 1}}}")
        first += len(widths)
    return [" & ".join(cells) + r" \\", "".join(rules)] if rules else []


def _figure(cell: Cell) -> str:
    """The mark takes no room, and this bold is no wider, so the digits stay in line."""
    text = rf"{{\fontseries{{b}}\selectfont {cell.text}}}" if cell.best else _escaped(cell.text)
    text += cell.mark and rf"\rlap{{{_escaped(cell.mark)}}}"
    below = [rf"\scriptsize$\pm${cell.deviation}"] if cell.deviation else []
    return _stacked([text, *below], "t")


def _stacked(lines: list[str], anchor: str) -> str:
    joined = r"\\".join(lines)
    stack = rf"\begin{{tabular}}[{anchor}]{{@{{}}r@{{}}}}{joined}\end{{tabular}}"
    return stack if len(lines) > 1 else joined


def _heading(table: ReportTable, column: int) -> list[str]:
    name = table.header[column].name
    fits = _width(name) <= max(HEADER_WIDTH, *(_width(row[column].text) for row in table.body))
    return [name] if fits or column < table.text_columns else re.findall(r"(?:/ )?\S+", name)


def _column_width(table: ReportTable, column: int) -> float:
    cells = [row[column] for row in table.body]
    widths = [_width(text) for text in (*_heading(table, column), *(cell.text for cell in cells))]
    deviations = [0.9 * _width(f"±{cell.deviation}") for cell in cells if cell.deviation]
    indent = 1 if column < table.text_columns else 0
    return max(1, *widths, *deviations) + indent + GAP


def _width(text: str) -> float:
    def of(character: str) -> float:
        if character in " .,:;()[]fijlrstI":
            return 0.4
        if character.isascii() and character.isalnum() and character not in "mwMW":
            return 0.5 if character.isdigit() else 0.78 if character.isupper() else 0.56
        return 1.03 if character in "MW" or not character.isascii() else 0.84

    return sum(map(of, text))


def _escaped(text: str) -> str:
    return " ".join(text.split()).translate(ESCAPES).replace("--", "-{}-")


def _prose(text: str, line: float = TEXT_WIDTH) -> str:
    """Text that can be wrapped into lines of that width, even if it holds a setting's long name."""

    def pieces(word: str) -> list[str]:
        if _width(word) <= min(line, WORD_WIDTH):
            return [word]
        return [bit for p in PIECE.findall(word) for bit in ([p] if _width(p) <= line else p)]

    return " ".join(r"\allowbreak{}".join(map(_escaped, pieces(word))) for word in text.split())

"""Text on its way into a spreadsheet, or out of one."""

import unicodedata

# A spreadsheet runs a cell that starts with one of these as a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")
_STRAIGHT_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def tidy(text: str) -> str:
    """Names that look the same become the same, whatever their spaces, quotes and form."""
    return " ".join(unicodedata.normalize("NFC", text).translate(_STRAIGHT_QUOTES).split())


def keyword(text: str) -> str:
    """What is compared of a header, side or role: its letters and digits, in one case and width."""
    folded = unicodedata.normalize("NFKC", text).casefold()
    return "".join(c for c in folded if unicodedata.category(c)[0] in "LMN")


def inert(text: str) -> str:
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text

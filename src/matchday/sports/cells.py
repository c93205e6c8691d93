"""Text on its way into a spreadsheet, or out of one."""

import unicodedata

# A spreadsheet runs a cell that starts with one of these as a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def tidy(text: str) -> str:
    """Names that look the same become the same, whatever their spaces and Unicode form."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def inert(text: str) -> str:
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text

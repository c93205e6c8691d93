"""Text on its way into a spreadsheet."""

# A spreadsheet runs a cell that starts with one of these as a formula.
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def inert(text: str) -> str:
    return f"'{text}" if text.startswith(FORMULA_STARTS) else text

"""Numbers as people and spreadsheets write them: 1234.5, 1,234.50, 1.234,5, $49.50, 12%."""

import re
from collections.abc import Iterable
from decimal import Decimal

_UNIT = r"(?:[$€£₹¥%]|Rs\.?)?"
_NUMBER = re.compile(
    rf"(?P<sign>[-+]?)\s*{_UNIT}\s*(?P<late_sign>-?)"
    rf"(?P<digits>[.,]?[0-9][0-9.,' ]{{0,40}}?)(?P<exponent>[eE][-+]?[0-9]{{1,3}})?\s*{_UNIT}"
)
# The minus sign, the no-break spaces and the apostrophe that typesetting puts in numbers.
_PLAIN = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '")
_PLAIN |= {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}  # An East Asian keyboard's.
# Groups are of three digits, or of two above the thousands, as in India.
_DIGITS = {
    mark: re.compile(
        rf"(?P<whole>[0-9]*|[1-9][0-9]{{0,2}}(?P<gap>[{other}' ])"
        rf"(?:(?:[0-9]{{3}}(?P=gap))*|(?:[0-9]{{2}}(?P=gap))*)[0-9]{{3}})"
        rf"(?:[{mark}](?P<fraction>[0-9]*))?"
    )
    for mark, other in (".,", ",.")
}


# The commonest numbers, which only a decimal point explains.
_WITH_POINT = re.compile(r"-?[0-9]{1,20}\.(?:[0-9]{1,2}|[0-9]{4,20})")


def readings(text: str) -> dict[str, Decimal]:
    """What the text means with each decimal mark under which it is a number."""
    if _WITH_POINT.fullmatch(text):
        return {".": Decimal(text)}
    text = text.translate(_PLAIN)
    if text.startswith("(") and text.endswith(")"):  # An accountant's negative.
        text = f"-{text[1:-1]}"
    number = _NUMBER.fullmatch(text)
    if number is None or (number["sign"] and number["late_sign"]):
        return {}
    sign, exponent = number["sign"] or number["late_sign"], number["exponent"] or ""
    found = {}
    for mark, pattern in _DIGITS.items():
        if digits := pattern.fullmatch(number["digits"]):
            whole = re.sub("[^0-9]", "", digits["whole"])
            found[mark] = Decimal(f"{sign}{whole}.{digits['fraction'] or ''}{exponent}")
    return found


def decimal_mark(texts: Iterable[str]) -> str | None:
    """The mark that these numbers show they use, unless they show neither or both."""
    shown = [readings(text) for text in texts if "." in text or "," in text]
    marks = {mark for found in shown if len(found) == 1 for mark in found}
    return marks.pop() if len(marks) == 1 else None

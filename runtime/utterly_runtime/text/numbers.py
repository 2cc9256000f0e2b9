"""Numbers as people and spreadsheets write them."""

import re
from typing import Literal

DecimalMark = Literal[".", ","]

_PLAIN = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")
_DRESSING = re.compile(r"[$€£¥₹%\s'\u2019]")
_FORMS: dict[DecimalMark, re.Pattern[str]] = {
    ".": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:,\d{2,3})*,\d{3}|\d*)(?:\.\d*)?(?:[eE][-+]?\d+)?"),
    ",": re.compile(r"[-+]?(?:[1-9]\d{0,2}(?:\.\d{3})+|\d*)(?:,\d+)?(?:[eE][-+]?\d+)?"),
}
_LONGEST = 64


def readings(text: str) -> dict[DecimalMark, float]:
    """The number that `text` is under each decimal mark that it can be read with."""
    if len(text) > _LONGEST:
        return {}
    bare = _DRESSING.sub("", text).replace("\u2212", "-")
    if bare.startswith("(") and bare.endswith(")"):  # an accountant's minus
        bare = f"-{bare[1:-1]}"
    found = {}
    for mark, form in _FORMS.items():
        plain = bare.replace("," if mark == "." else ".", "").replace(",", ".")
        if form.fullmatch(bare) and _PLAIN.fullmatch(plain):
            found[mark] = float(plain)
    return found


def parse_number(text: str) -> float:
    """With nothing else to go by, 1.234 has a decimal point and 1,234 is refused."""
    if len(text) <= _LONGEST and _PLAIN.fullmatch(text):
        return float(text)
    found = readings(text)
    if not found:
        raise ValueError("is not a number")
    if "," in text and len(set(found.values())) > 1:
        raise ValueError("has a comma that could mark decimals or thousands")
    return found["."] if "." in found else found[","]

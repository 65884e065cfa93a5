"""Numbers as people type them."""

import math
import re

_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([ '_\N{NARROW NO-BREAK SPACE}]\d{3})+([.,]\d*)?")
_THOUSANDS_OR_DECIMAL = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def parse_number(text: str, decimal_mark: str | None = None) -> float:
    """A finite number, or a ValueError that says what is wrong with `text`.

    `decimal_mark` is "." or "," when the rest of the file has settled it. Otherwise either is taken,
    except in a number such as 1,500, which could mean two things.
    """
    clean = text.strip().replace("\N{MINUS SIGN}", "-")
    if _GROUPED.fullmatch(clean):
        clean = re.sub(r"[^\d.,+-]", "", clean)
    if decimal_mark is None and _THOUSANDS_OR_DECIMAL.fullmatch(clean):
        raise ValueError(f"{clean!r} is ambiguous: write {clean.replace(',', '.')} or {clean.replace(',', '')}")
    if decimal_mark is not None:
        group = "." if decimal_mark == "," else ","
        grouped = re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{decimal_mark}]\d*)?", clean)
        # A lone 1,250 among decimal points is as likely a slip as a thousand.
        if grouped and len(re.findall("[.,]", clean)) > 1:
            clean = clean.replace(group, "")
        elif group in clean:
            raise ValueError(f"{text[:40]!r} is not a number with the file's decimal mark {decimal_mark!r}")
    clean = clean.replace(",", ".")
    if not _PLAIN.fullmatch(clean) or not math.isfinite(float(clean)):
        raise ValueError(f"{text[:40]!r} is not a finite number")
    return float(clean)

"""Reading spec files. tests/safety/test_rules.py checks what their formulas mean."""

import re
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from handrail.formats.errors import UserError
from handrail.formats.spec.reader import decode_spec, parse_spec

STORED = Path(__file__).parent / "stored" / "format-1.rules"


def shape(spec):
    return [(rule.name, re.sub(r"Place\(.*?\)", "", repr(rule.formula))) for rule in spec.rules]


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("a<1 or b<1 and c<1 implies d<1 implies e<1", "((a<1) or (b<1 and c<1)) implies (d<1 implies e<1)"),
        ("not a<1 until b<1 and c<1", "((a>=1) until[0, inf] (b<1)) and c<1"),
        ("0 < a <= 1", "a > 0 and 1 >= a"),
        ("!(a ≤ 1) && b ≥ 2 || c < 30° -> d < 1", "not a <= 1 and b >= 2 or c < 30 deg implies d < 1"),
        ("Low: ALWAYS[1:2](Tilt < .5);", "low: always[1, 2](tilt < 5e-1)"),
        (
            "# rules\n\nformat: 1 # now\nx:\n a < 1 # why\n\n and (b\n< 1) and\n c < 1\nd < 1",
            "x: a<1 and b<1 and c<1; d<1",
        ),
    ],
)
def test_spellings_of_the_same_rules(text, plain):
    assert shape(parse_spec(text)) == shape(parse_spec(plain))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_from_windows_reads_the_same(encoding):
    text = "format: 1\nalways(tilt < 30°)\n"
    assert decode_spec(text.replace("\n", "\r\n").encode(encoding), "spec") == parse_spec(text)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("# nothing\n", "holds no rule"),
        ("format: 2\n@", "format '2' is unknown"),
        ("a < 1\nformat: 1", "line 2, column 1: `format` must come before"),
        ("format: 1\nalways(a < 1\nb < 1", "line 2, column 7: this '(' is never closed"),
        ("a < 1)", "column 6: expected and, or, implies, until or the end of the rule, and found ')'"),
        ("always(a < 0,5)", "column 13: expected ')', and found ','. The decimal mark is a point"),
        ("max(a, 0,5) < 1", "The decimal mark is a point"),
        ("a < 3 m/s", "Numbers are in SI units"),
        ("a == 1", "column 3: '=' has no meaning here. Compare with"),
        ("always(a)", "column 9: expected <, <=, > or >=, and found ')'"),
        ("always a < 1", "expected '('"),
        ("a < 1 and", "and found the end of the rule"),
        ("allways(a < 1)", "Did you mean 'always'?"),
        ("evntually[0, 3](a < 1)", "Did you mean 'eventually'?"),
        ("always[2, 1](a < 1)", "must run forwards"),
        ("always[-1, 1](a < 1)", "must run forwards"),
        ("always[0, 3601](a < 1)", "between 0 and 3600 s"),
        ("a[-1] < 1", "expected a whole number"),
        ("a < 1e999", "at most 1e+09"),
        ("(a < 1) + 1 < 2", "'+' takes numbers"),
        ("a<1 until b<1 until c<1", "put brackets"),
        ("x: a < 1\nX: b < 1", "line 2, column 1: the name 'x' is given twice"),
        ("stay-low: a < 1", "a rule's name is one word"),
        ("__import__('os').getcwd() < 1", "has no meaning here"),
        ("(" * 17 + "a < 1" + ")" * 17, "nested more than 16 deep"),
        ("-" * 200 + "a < 1", "nested more than 16 deep"),
        ("a" + " + a" * 125 + " < 1", "at most 250"),
        ("a < 1\n" * 33, "line 33, column 1: a file may hold at most 32 rules"),
        ("#" * 50_001, "limit of 50,000 characters"),
    ],
    ids=lambda text: text[:20],
)
def test_a_mistake_is_named_with_its_place(text, words):
    with pytest.raises(UserError, match=rf"^my\.rules: .*{re.escape(words)}"):
        parse_spec(text, "my.rules")


@given(st.lists(st.sampled_from([*"()[],:;<-*1a\n#", "a < 1", "always", "until", "and", "not", "max", "format"])))
def test_nothing_but_a_users_error_comes_of_any_text(words):
    with suppress(UserError):
        assert parse_spec(" ".join(words)).rules


def test_inspect_opens_the_first_format_and_says_what_a_robot_enforces(handrail):
    found = handrail.json("inspect", STORED)
    assert [rule["enforced"] for rule in found["rules"]] == ["yes", "yes", "no", "in part"]
    assert found["rules"][0] == {"name": "upright", "formula": "always(tilt < 45 deg)", "enforced": "yes"}

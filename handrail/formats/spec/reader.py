"""Reading a spec file: an optional `format: 1`, and then one rule a line, each with or without a name."""

import re
from pathlib import Path

from handrail.formats.errors import UserError, naming
from handrail.formats.files import MEGABYTE, decode_text, read_bytes, require_format
from handrail.formats.spec.parser import parse_formula
from handrail.formats.spec.tokens import Token, statements
from handrail.formats.spec.tree import Rule, Spec

FORMAT, SUFFIX = 1, ".rules"
MOST_CHARACTERS, MOST_RULES, MOST_TOKENS, LONGEST_NAME = 50_000, 32, 250, 40
_FORMAT = re.compile(r"(?:[^\S\n]*(?:#.*)?\n)*[^\S\n]*format[^\S\n]*:[^\S\n]*([^\s#;]*)", re.IGNORECASE)


def read_spec(path: Path) -> Spec:
    return decode_spec(read_bytes(path, MEGABYTE), str(path))


def decode_spec(content: bytes, source: str) -> Spec:
    return parse_spec(decode_text(content, source), source)


def parse_spec(text: str, source: str = "spec") -> Spec:
    """`source` names the file in errors."""
    if len(text) > MOST_CHARACTERS:
        raise UserError(f"{source}: longer than the limit of {MOST_CHARACTERS:,} characters")
    rules: dict[str, Rule] = {}
    body = _without_format(text, source)
    for tokens in statements(body, source):
        rule, place = _rule(tokens, body, len(rules) + 1), tokens[0].place
        if rule.name in rules:
            raise place.error(f"the name {rule.name!r} is given twice")
        if len(rules) == MOST_RULES:
            raise place.error(f"a file may hold at most {MOST_RULES} rules")
        rules[rule.name] = rule
    if not rules:
        raise UserError(f"{source}: holds no rule. One reads like this: upright: always(tilt < 0.5)")
    return Spec(text, tuple(rules.values()))


def _without_format(text: str, source: str) -> str:
    """The format is checked first, since a later one may not even have these tokens."""
    if not (found := _FORMAT.match(text)):
        return text
    with naming(source):
        require_format(found[1], FORMAT)
    return re.sub(r".", " ", found[0]) + text[found.end() :]


def _rule(tokens: list[Token], text: str, number: int) -> Rule:
    first, name = tokens[0], str(number)
    if len(tokens) > MOST_TOKENS:
        raise first.place.error(f"a rule may have at most {MOST_TOKENS} words, numbers and signs. Split it")
    head = next(at for at, token in enumerate(tokens) if token.kind not in ("word", "number") and token.text != "-")
    if tokens[head].text == ":":
        if first.text == "format":
            raise first.place.error("`format` must come before the rules, and only once")
        if head != 1 or first.kind != "word" or len(first.text) > LONGEST_NAME:
            raise first.place.error(
                f"a rule's name is one word of up to {LONGEST_NAME} letters, digits and underscores"
            )
        name, tokens = first.text, tokens[2:]
    written = re.sub(r"#.*", "", text[tokens[0].offset : tokens[-1].offset])
    return Rule(name, parse_formula(tokens), " ".join(written.split()))

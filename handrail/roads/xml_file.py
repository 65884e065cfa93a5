"""Reading XML from anybody: bounded in size and depth, with no entities, and with errors that name the element."""

import re
from contextlib import AbstractContextManager
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from handrail.formats.errors import UserError, naming
from handrail.formats.files import MEGABYTE, read_text
from handrail.formats.numbers import parse_number

SIZE_LIMIT, ELEMENT_LIMIT, DEPTH_LIMIT = 64 * MEGABYTE, 3_000_000, 64
NUMBER_LIMIT = 1e9
"""Far past any place on Earth in m, and small enough that products of such numbers stay finite."""
_FIRST_TAG = re.compile(r"<!--.*?(?:-->|\Z)|<(?:[\w.-]+:)?([A-Za-z_][\w.-]*)", re.DOTALL)


def read_xml(path: Path, limit: int = SIZE_LIMIT) -> Element:
    """The root element. Tags lose their namespace prefixes."""
    text, builder, parser = read_text(path, limit), TreeBuilder(), expat.ParserCreate()
    open_elements: list[Element] = []
    count = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal count
        count += 1
        if len(open_elements) == DEPTH_LIMIT:
            raise UserError(f"elements are nested deeper than the limit of {DEPTH_LIMIT}")
        if count > ELEMENT_LIMIT:
            raise UserError(f"more elements than the limit of {ELEMENT_LIMIT:,}")
        open_elements.append(builder.start(tag.partition(":")[2] if ":" in tag else tag, attributes))

    def end(_: str) -> None:
        builder.end(open_elements.pop().tag)

    def doctype(_name: str, system: str | None, _public: str | None, has_declarations: bool) -> None:
        if has_declarations or system:
            raise UserError("<!DOCTYPE> may declare entities, which are never expanded. Remove it")

    parser.buffer_text = True
    parser.StartElementHandler, parser.EndElementHandler, parser.CharacterDataHandler = start, end, builder.data
    parser.StartDoctypeDeclHandler = doctype
    body = text.lstrip()
    blank_lines = text.count("\n", 0, len(text) - len(body))
    try:
        parser.Parse(body, True)
    except expat.ExpatError as error:
        named = [element for element in open_elements[1:] if "id" in element.attrib] or open_elements[-1:]
        place = f" in {named_in_errors(named[0])}" if named else ""
        cause = "the file ends early" if named and error.code == 3 else expat.ErrorString(error.code)
        raise UserError(f"{path}: line {error.lineno + blank_lines}: not valid XML{place}: {cause}") from None
    except UserError as error:
        raise UserError(f"{path}: line {parser.CurrentLineNumber + blank_lines}: {error}") from None
    return builder.close()


def root_tag(path: Path) -> str | None:
    """The first tag, from the file's beginning alone. None if that does not look like XML, or cannot be read."""
    try:
        with path.open("rb") as file:
            # Tags are ASCII, so without its zeros UTF-16 reads like everything else.
            head = file.read(1 << 16).replace(b"\0", b"").decode("ascii", "ignore").lstrip()
    except OSError:
        return None
    return next((tag for tag in _FIRST_TAG.findall(head) if tag), None) if head.startswith("<") else None


def named_in_errors(element: Element) -> str:
    """Such as `<lanelet id="7">`."""
    identity = element.get("id")
    return f"<{element.tag[:40]}>" if identity is None else f'<{element.tag[:40]} id="{repr(identity[:40])[1:-1]}">'


def inside(place: Element | Path | str) -> AbstractContextManager[None]:
    """Puts the file or element before the message of any `UserError` from the block."""
    return naming(named_in_errors(place) if isinstance(place, Element) else str(place))


def child(element: Element, tag: str) -> Element:
    found = element.find(tag)
    if found is None:
        raise UserError(f"{named_in_errors(element)} has no <{tag}>")
    return found


def attribute(element: Element, name: str) -> str:
    found = element.get(name)
    if found is None:
        raise UserError(f"{named_in_errors(element)} has no attribute {name!r}")
    return found.strip()


def number(element: Element, name: str | None = None, default: float | None = None) -> float:
    """The attribute `name`, or without one the element's text. It is finite and within `NUMBER_LIMIT`."""
    if default is not None and name is not None and name not in element.attrib:
        return default
    text = (element.text or "") if name is None else attribute(element, name)
    try:
        return _bounded(text)
    except ValueError as error:
        raise UserError(f"{named_in_errors(element)}{f' {name}' if name else ''}: {error}") from None


def child_number(element: Element, tag: str, default: float | None = None) -> float:
    """The text of the child `tag`, as `number` reads it."""
    return default if default is not None and element.find(tag) is None else number(child(element, tag))


def _bounded(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = parse_number(text.strip()[:100])
    if not abs(value) <= NUMBER_LIMIT:
        raise ValueError(f"{text.strip()[:40]!r} is not a finite number between -{NUMBER_LIMIT:g} and {NUMBER_LIMIT:g}")
    return value

"""Reading YAML. Every scalar stays text, and `settings.parse` gives it the type that its key calls for.

So `1e-3` is a number, `010` is ten, and a robot may be named `no`, none of which holds in plain YAML 1.1.
"""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from handrail.formats.errors import UserError
from handrail.formats.files import MEGABYTE, decode_text, read_bytes

SIZE_LIMIT = MEGABYTE
_TITLE = re.compile(r"\s*(\w+)\b[^:=\n]*\n")
_SEMICOLON_LIST = re.compile(r"\[[-+\d,.eE ]+(;[-+\d,.eE ]+)+\]")


def as_key(name: str) -> str:
    """The one spelling that keys are brought into."""
    return re.sub(r"[\s-]+", "_", name.strip().lower())


class _Loader(yaml.BaseLoader):
    def construct_mapping(self, node: Any, deep: bool = False) -> dict[Any, Any]:
        mapping = {}
        for key_node, value_node in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node, yaml.ScalarNode):
                raise UserError(f"line {line}: a key must be a name")
            key = as_key(key_node.value)
            if key in mapping:
                raise UserError(f"line {line}: {key!r} is given twice")
            mapping[key] = self.construct_object(value_node, deep=True)
        return mapping


def read_yaml(path: Path, keys: Collection[str]) -> dict[str, Any]:
    return decode_yaml(read_bytes(path, SIZE_LIMIT), path, keys)


def decode_yaml(content: bytes, path: Path, keys: Collection[str]) -> dict[str, Any]:
    """The file's mapping, with keys in lower case and underscores for hyphens and spaces.

    A title on the first line is passed over, unless it starts with one of `keys` and so has only lost its colon.
    """
    text = decode_text(content, str(path)).expandtabs(4)
    if (title := _TITLE.match(text)) and title[1].lower() not in keys:
        text = "\n" * title[0].count("\n") + text[title.end() :]
    text = _SEMICOLON_LIST.sub(lambda found: found[0].replace(",", ".").replace(";", ","), text)
    try:
        documents = [document for document in yaml.load_all(text, _Loader) if document]
    except yaml.MarkedYAMLError as error:
        line = f" line {error.problem_mark.line + 1}:" if error.problem_mark else ""
        raise UserError(f"{path}:{line} not valid YAML: {error.problem}") from None
    except yaml.YAMLError as error:
        raise UserError(f"{path}: not valid YAML: {str(error).splitlines()[0]}") from None
    except RecursionError:
        raise UserError(f"{path}: nested too deeply") from None
    except UserError as error:
        raise UserError(f"{path}: {error}") from None
    if not documents:
        return {}
    if len(documents) > 1 or not isinstance(documents[0], dict):
        raise UserError(f"{path}: expected one YAML document of `key: value` lines")
    return documents[0]

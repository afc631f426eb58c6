"""YAML, with values as they were typed: `no`, `007`, `1.10` and `12:30` are not false, 7, 1.1 and 750."""

import re
from decimal import Decimal, InvalidOperation
from typing import Any

import yaml

from goldspan.formats.files import TOO_DEEP
from goldspan.schemas.errors import BadInput

_TAG = "tag:yaml.org,2002:"
# An alias repeats a value at no cost in the file, and aliases of aliases multiply.
MAX_ALIASED_VALUES = 1_000_000


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):  # type: ignore[misc]
    yaml_implicit_resolvers: dict[str, Any] = {}  # noqa: RUF012

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        """A forgotten dash joins two rows into one with repeated keys, and would lose the first of them."""
        seen = set()
        for name, _ in node.value:
            if isinstance(name.value, str) and name.value != "<<":
                if name.value in seen:
                    problem = f"the key {name.value!r} is repeated; is the dash that starts a row missing?"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=name.start_mark)
                seen.add(name.value)
        own = list(node.value)
        try:
            return super().construct_mapping(node, deep)
        finally:
            node.value = own

    def construct_document(self, node: yaml.Node) -> Any:
        sizes: dict[int, int] = {}
        if self.aliases and _size(node, sizes) > 10 * len(sizes) + MAX_ALIASED_VALUES:
            raise ValueError(f"its aliases repeat more than the limit of {MAX_ALIASED_VALUES:,} values")
        return super().construct_document(node)


for _type, _pattern, _first in (
    ("null", r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    ("bool", r"true|false", "tf"),
    ("int", r"0|-?[1-9][0-9]{0,17}", "-0123456789"),
    ("float", r"-?(?:0|[1-9][0-9]*)\.(?!0{6})[0-9]+", "-0123456789"),
    ("merge", r"<<", "<"),
):
    _Loader.add_implicit_resolver(_TAG + _type, re.compile(f"(?:{_pattern})$"), list(_first))
_Loader.add_constructor(f"{_TAG}float", lambda _, node: Decimal(node.value))


def parse_yaml(text: str, name: str) -> Any:
    """The document; several documents are a list of rows."""
    loader = type("Loader", (_Loader,), {"aliases": "&" in text and "*" in text})
    try:
        documents = [document for document in yaml.load_all(text, loader) if document is not None]
    except RecursionError:
        raise BadInput(f"{name}: {TOO_DEEP}") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        hint = " Put quotes around a text that holds a colon." if "mapping values" in str(error.problem) else ""
        raise BadInput(f"{name}{line}: not valid YAML ({error.problem}).{hint}") from None
    except (yaml.YAMLError, ValueError, InvalidOperation) as error:
        raise BadInput(f"{name}: not valid YAML ({str(error).splitlines()[0]}).") from None
    return documents[0] if len(documents) == 1 else documents


def _size(node: yaml.Node, sizes: dict[int, int]) -> int:
    if id(node) not in sizes:
        inner = [part for pair in node.value for part in pair] if isinstance(node, yaml.MappingNode) else node.value
        sizes[id(node)] = 1 if isinstance(inner, str) else 1 + sum(_size(part, sizes) for part in inner)
    return sizes[id(node)]

"""YAML as plain data whose strings know their lines. It builds no object, and bounds aliases."""

from typing import Any

from wfst_asr.core.errors import SourceError, require_extra

MAX_YAML_LENGTH = 2_000_000
MAX_YAML_NODES = 1_000_000
MAX_YAML_DEPTH = 50


class Text(str):
    """A string, and the line of the file that it starts on."""

    line: int


def line_of(value: Any) -> int | None:
    """Return the line of a string from `load_yaml`, or of the first one within a collection."""
    if isinstance(value, dict | list):
        return next(filter(None, map(line_of, value)), None)
    return getattr(value, "line", None)


def load_yaml(text: str, file: str) -> Any:
    """Return the one document in a text; raise SourceError if it is broken or too large."""
    if len(text) > MAX_YAML_LENGTH:
        problem = f"the YAML is longer than the limit of {MAX_YAML_LENGTH:,} characters"
        raise SourceError(file, None, problem, "give long lists with --list")
    yaml = require_extra("yaml", "home-assistant")

    class Loader(yaml.SafeLoader):  # type: ignore[name-defined]
        def construct_text(self, node: Any) -> Text:
            value = Text(self.construct_scalar(node))
            value.line = node.start_mark.line + 1
            return value

    Loader.add_constructor("tag:yaml.org,2002:str", Loader.construct_text)
    try:
        loader = Loader(text)
        if (root := loader.get_single_node()) is None:
            return None
        if _size(root, {}, MAX_YAML_DEPTH, file) <= MAX_YAML_NODES:
            return loader.construct_document(root)
    except RecursionError:
        pass
    except (yaml.YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        problem = f"broken YAML: {getattr(error, 'problem', None) or error}"
        remedy = "indent with spaces, and put each sentence in double quotes"
        raise SourceError(file, mark and mark.line + 1, problem, remedy) from None
    problem = (
        f"with its aliases written out, the YAML passes the limit of {MAX_YAML_NODES:,} items "
        f"or {MAX_YAML_DEPTH} levels"
    )
    raise SourceError(file, None, problem, "use expansion rules in place of nested aliases")


def _size(node: Any, sizes: dict[int, int], depth: int, file: str) -> int:
    """Count the nodes, each as often as aliases repeat it. Too deep counts as too many."""
    if id(node) not in sizes:
        sizes[id(node)] = MAX_YAML_NODES + 1  # what a node that contains itself finds
        if node.id == "scalar":
            sizes[id(node)] = 1 + len(node.value) // 10
        elif depth:
            inside = _keys_and_values(node, file) if node.id == "mapping" else node.value
            sizes[id(node)] = 1 + sum(_size(inner, sizes, depth - 1, file) for inner in inside)
    return sizes[id(node)]


def _keys_and_values(mapping: Any, file: str) -> list[Any]:
    """Refuse a repeated key, of which YAML would keep only the last."""
    seen = set()
    for key in (key for key, _ in mapping.value if key.id == "scalar"):
        if key.value in seen:
            problem = f"{key.value!r:.40} is given twice"
            raise SourceError(file, key.start_mark.line + 1, problem, "join the two")
        seen.add(key.value)
    return [node for pair in mapping.value for node in pair]

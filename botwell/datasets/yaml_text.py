"""YAML in which values stay as they were typed: 007, 1.10, 12:30 and `no` are not converted."""

from pathlib import Path
from typing import Any

import yaml

from botwell.datasets.values import Bare
from botwell.errors import InputError


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """PyYAML keeps the last of two equal keys, so a forgotten dash would drop a whole row."""
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                if key.value in seen:
                    raise yaml.MarkedYAMLError(None, None, f"{key.value!r} is given twice", key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


for _kind in "bool", "int", "float", "timestamp", "value":
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda _, node: Bare(node.value))


def parse_yaml(text: str, path: Path) -> Any:
    """The file's one document, or a list of its several."""
    try:
        documents = [document for document in yaml.load_all(text, _Loader) if document is not None]
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}, line {mark.line + 1}, column {mark.column + 1}" if mark else str(path)
        problem = getattr(error, "problem", None) or str(error).partition("\n")[0]
        raise InputError(f"{place}: this is not valid YAML ({problem}). Correct it there.") from None
    return documents[0] if len(documents) == 1 else documents

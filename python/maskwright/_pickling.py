"""The stored form of grammars, vocabularies and limits: the call that makes one again.

Old pickles name `restore`, so it keeps its place and its first parameter.
"""

from typing import Any

from . import _native
from .errors import MaskwrightError

FORMAT = 2

# The constructors of `Grammar` that can hold a JSON Schema.
_WITH_SCHEMAS = ("json_schema", "lark", "structural_tag", "tools")


def reduce(*call: Any) -> tuple[Any, ...]:
    return restore, (FORMAT, *call)


def restore(version: int, *call: Any) -> Any:
    if version not in range(1, FORMAT + 1):
        raise MaskwrightError(
            f"this pickle has format {version}, and Maskwright {_native.__version__} reads formats "
            f"up to {FORMAT}; help: load it with the release that wrote it"
        )
    class_name, method, arguments, keywords = call
    if version == 1 and class_name == "Grammar" and method in _WITH_SCHEMAS:
        # That was the default then, and a stored grammar must keep its language.
        keywords = {**keywords, "key_order": keywords.get("key_order") or "schema"}
    return getattr(getattr(_native, class_name), method)(*arguments, **keywords)

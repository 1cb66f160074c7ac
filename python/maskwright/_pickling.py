"""The stored form of grammars, vocabularies and limits: the call that makes one again.

Old pickles name `restore`, so it keeps its place and its first parameter.
"""

from typing import Any

from . import _native
from .errors import MaskwrightError

FORMAT = 1


def reduce(*call: Any) -> tuple[Any, ...]:
    return restore, (FORMAT, *call)


def restore(version: int, *call: Any) -> Any:
    if version != FORMAT:
        raise MaskwrightError(
            f"this pickle has format {version}, and Maskwright {_native.__version__} reads format "
            f"{FORMAT}; help: load it with the release that wrote it"
        )
    class_name, method, arguments, keywords = call
    return getattr(getattr(_native, class_name), method)(*arguments, **keywords)

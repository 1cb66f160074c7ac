"""Entry points that vLLM and SGLang call in each of their processes, whether or not we are used.

Both hosts only log a plugin that fails to import, so this module imports neither of them.
"""

import os
from typing import Any


def vllm() -> None:
    if os.environ.get("MASKWRIGHT_VLLM", "0") not in ("", "0"):
        from .vllm import install

        install()


def sglang() -> None:
    from sglang.srt.constrained.base_grammar_backend import register_grammar_backend
    from sglang.srt.server_args import add_grammar_backend_choices

    def create_backend(*arguments: Any) -> Any:
        from .sglang import create_backend

        return create_backend(*arguments)

    add_grammar_backend_choices(["maskwright"])
    register_grammar_backend("maskwright", create_backend)

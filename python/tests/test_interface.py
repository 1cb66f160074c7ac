"""The package describes itself truly, to `help` and to type checkers."""

import ast
import inspect
import subprocess
import sys
from pathlib import Path

import maskwright as mw
import maskwright.decode
import maskwright.measure
import pytest
from maskwright._native import option_names


@pytest.mark.parametrize("module", [mw, maskwright.decode, maskwright.measure])
def test_everything_public_has_a_docstring(module):
    missing = []
    for name in module.__all__:
        item = getattr(module, name)
        if not inspect.isclass(item) and not inspect.isroutine(item):
            continue
        missing += [] if item.__doc__ else [name]
        for member in vars(item) if inspect.isclass(item) else ():
            value = getattr(item, member, None)
            is_code = inspect.isroutine(value) or inspect.isgetsetdescriptor(value)
            if (is_code or isinstance(value, property)) and member[0] != "_" and not value.__doc__:
                missing.append(f"{name}.{member}")
    assert missing == []


def test_the_stub_matches_the_extension(tmp_path):
    (tmp_path / "mypy.ini").write_text("[mypy]\nfollow_imports = silent\nignore_errors = true\n")
    command = ["mypy.stubtest", "--mypy-config-file", "mypy.ini", "maskwright._native"]
    result = subprocess.run(
        [sys.executable, "-m", *command], cwd=tmp_path, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout


def test_the_stub_lists_every_option():
    stub = ast.parse(Path(mw.__file__).with_name("_native.pyi").read_text("utf-8"))
    tables = [
        node for node in stub.body if getattr(node, "name", "") in ("Options", "LimitKeywords")
    ]
    listed = {field.target.id for table in tables for field in table.body}
    assert listed >= {name for name, _ in option_names()}

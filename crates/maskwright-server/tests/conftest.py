from collections.abc import Iterator

import openai
import pytest
from browsing import browser, page  # noqa: F401 (fixtures)
from running import Server, serve


@pytest.fixture(scope="session")
def server() -> Iterator[Server]:
    with serve() as running:
        yield running


@pytest.fixture
def client(server: Server) -> Iterator[openai.OpenAI]:
    with server.client() as connected:
        yield connected

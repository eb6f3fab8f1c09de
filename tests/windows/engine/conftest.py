from contextlib import ExitStack, closing

import pytest

from cowfs.engine.terms import Terms
from tests.engine.conftest import Bench, PrivateBench
from tests.windows.trees import populate


@pytest.fixture(params=["through", "private"])
def mode(request):
    return request.param


@pytest.fixture(params=["fast", "strict"])
def durability(request, monkeypatch):
    monkeypatch.setattr(Bench, "terms", Terms(durability=request.param))
    return request.param


@pytest.fixture
def benches(limbo, mode):
    """Makes an unmounted view of a new project in a folder."""
    with ExitStack() as stack:

        def make(folder):
            kind = PrivateBench if mode == "private" else Bench
            return stack.enter_context(
                closing(kind(populate(folder / "project"), folder / "store"))
            )

        yield make


@pytest.fixture
def bench(benches, tmp_path):
    return benches(tmp_path)

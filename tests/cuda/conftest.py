import pytest

from tests.cuda.libraries import built_in, what_is_missing


@pytest.fixture(scope="session")
def libraries(tmp_path_factory):
    if reason := what_is_missing():
        pytest.skip(reason)
    return built_in(tmp_path_factory.mktemp("cuda"))


@pytest.fixture(autouse=True)
def standin(libraries, monkeypatch):
    """The child processes of each test find a T4."""
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    for name, value in (libraries | {"CUDA_STANDIN_CAPABILITY": "75"}).items():
        monkeypatch.setenv(name, value)

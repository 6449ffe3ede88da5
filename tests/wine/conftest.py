import pytest

from support.wine import WindowsShell, running_wine


@pytest.fixture(scope="session")
def wine():
    with running_wine() as running:
        yield running


@pytest.fixture
def windows(wine, tmp_path):
    made = WindowsShell(tmp_path, wine)
    yield made
    made.close()

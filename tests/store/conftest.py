import pytest

from tests.lab.histories import StoredFarm


@pytest.fixture
def stored(tmp_path, monkeypatch):
    farm = StoredFarm(tmp_path / "farm", monkeypatch)
    yield farm
    farm.database.close()

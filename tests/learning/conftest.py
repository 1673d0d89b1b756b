import pytest

from tests.runs.crew import Crew


@pytest.fixture
def crew(repo, tmp_path):
    return Crew(repo, tmp_path / "notes")

from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of real data beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs the research data in ../shared, which may not be redistributed")
    return folder


@pytest.fixture(scope="session")
def samples():
    """The synthetic chest images. Copy them before opening them as a project."""
    return ROOT / "sample_data" / "chest"

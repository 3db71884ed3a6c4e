import pytest

from harness.auditor import Auditor


@pytest.fixture
def auditor(gateway):
    return Auditor(gateway)

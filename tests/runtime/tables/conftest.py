import pytest

import utterly
from tests.bundles import random_call_bundle


@pytest.fixture(scope="package")
def model(tmp_path_factory):
    return utterly.load(random_call_bundle(tmp_path_factory.mktemp("calls")).path, "onnx")

from functools import cache

import pytest

from tests.bundles import random_call_bundle
from utterly_runtime.calls.kind import CallKind


@pytest.fixture(scope="session")
def model_of(tmp_path_factory):
    """Small random models, each made once."""

    @cache
    def build(precision="fp32", **options):
        path = tmp_path_factory.mktemp("bundle")
        kind = CallKind(random_call_bundle(path, int8=precision == "int8", **options))
        return kind.model(kind.onnx_engine(precision, threads=1))

    return build


@pytest.fixture(scope="session")
def model(model_of):
    return model_of()

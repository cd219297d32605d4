import pytest
from fastapi.testclient import TestClient

import cpnbuild
from cpnbuild.web import Models, create_app


@pytest.fixture(scope="session")
def serve():
    """Return a client of an application that runs in this process."""

    def serve(*sources, features=()):
        models = Models(list(map(str, sources)), lambda source: cpnbuild.Engine(cpnbuild.load(source, features)))
        return TestClient(create_app(models), base_url="http://127.0.0.1:8000/api/models")

    return serve


@pytest.fixture(scope="session")
def client(serve):
    return serve("clinic", "median_north", "median_south")

import pytest
from hypothesis import settings

from support import MODEL, ScriptedServer

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def codec():
    from prm_factory.engines.codec import Codec

    return Codec.load(MODEL)


@pytest.fixture
def server(codec):
    with ScriptedServer(codec) as scripted:
        yield scripted

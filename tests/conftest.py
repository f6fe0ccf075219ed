import os

import pytest
import torch
from hypothesis import settings

from prm_sandbox import open_sandbox
from prm_verifiers import Verifier
from runs_support import Run
from support import MODEL, WALLS, ScriptedServer, working

os.environ.update(HF_HUB_DISABLE_TELEMETRY="1", RAY_USAGE_STATS_ENABLED="0")
os.environ["TRITON_INTERPRET"] = "0" if torch.cuda.is_available() else "1"  # read when Triton is first imported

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


@pytest.fixture(scope="session", params=WALLS)
def wall(request):
    return working(WALLS[request.param])


@pytest.fixture(scope="session")
def sandbox(wall):
    with open_sandbox(wall) as opened:
        yield opened


@pytest.fixture(scope="session")
def verifier():
    with Verifier(working(WALLS["local"])) as opened:
        yield opened


@pytest.fixture
def run(tmp_path, server):
    return Run(tmp_path, server.url)

import shutil

import pytest
from support.wheels import RealEnvironment, trim_caches


@pytest.fixture
def real(request):
    """Builds an environment from its steps, and removes it afterwards."""
    environment = RealEnvironment(request.node.name.replace("[", "-").rstrip("]"))

    def build(steps):
        for tool in ["uv", *(tool for tool in ["micromamba", "mamba", "conda", "pixi"] if tool in steps[0].split())]:
            if not shutil.which(tool):
                pytest.skip(f"{tool} is not installed")
        return environment.build(steps)

    yield build
    environment.remove()
    trim_caches()

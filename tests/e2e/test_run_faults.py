"""`cuwhy run` on faulty and healthy programs, over the simulator."""

import pytest
from support.program_faults import FailedCalls, Fences, HealthyPrograms, Overruns, StaleHandles


@pytest.fixture
def traced(simulated):
    return simulated


class TestOnTheSimulator(HealthyPrograms, FailedCalls, StaleHandles, Overruns, Fences):
    pass

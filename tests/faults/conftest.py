import pytest
from trial import Trial


@pytest.fixture
def trials():
    started = []

    def start(deployment):
        started.append(Trial(deployment))
        return started[-1]

    yield start
    for trial in started:
        trial.close()


@pytest.fixture
def trial(deployment, trials):
    return trials(deployment)


@pytest.fixture
def report(record_property):
    """Adds a row to the table that the run ends with."""
    return lambda fault, figures: record_property("fault", {"fault": fault} | figures)

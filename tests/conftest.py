import os

import docker
import pytest
from harness import Deployment, run, write_lines
from hypothesis import HealthCheck, settings

from crisis_triage.broker.embedded import HOST, KAFKA_VERSION, embedded_kafka
from crisis_triage.models.scorer import Scorer
from crisis_triage.support.processes import free_port

# The same examples in every run, however busy the machine is.
settings.register_profile(
    "repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("repeatable")


def pytest_configure():
    """A developer's own settings must not point the tests at a real cluster."""
    for name in [name for name in os.environ if name.startswith("TRIAGE_")]:
        del os.environ[name]
    os.environ["OMP_NUM_THREADS"] = "1"  # on tiny models, torch's threads only wait for each other


def docker_answers():
    try:
        return docker.from_env(timeout=5).ping()
    except docker.errors.DockerException:
        return False


@pytest.fixture(scope="session")
def brokers(tmp_path_factory):
    if docker_answers():
        from containers import kafka_container

        with kafka_container(KAFKA_VERSION) as address:
            yield address
    else:
        port = free_port()
        with embedded_kafka(tmp_path_factory.mktemp("kafka"), port):
            yield f"{HOST}:{port}"


@pytest.fixture(scope="session")
def tiny_files(tmp_path_factory):
    """A folder with a tiny encoder, recipe.toml, train.jsonl and dev.jsonl."""
    import tiny

    folder = tmp_path_factory.mktemp("tiny")
    (folder / "recipe.toml").write_text(tiny.recipe_text(tiny.save_encoder(folder / "encoder")))
    write_lines(folder / "train.jsonl", tiny.labelled_posts(["a", "b", "c", "d"]))
    write_lines(folder / "dev.jsonl", tiny.labelled_posts(["e", "f"], seed=1))
    return folder


def train(recipe, out):
    data = ["--train", recipe.parent / "train.jsonl", "--dev", recipe.parent / "dev.jsonl"]
    result = run("train", recipe, *data, "--out", out)
    assert result.returncode == 0, result.stderr
    return out


@pytest.fixture(scope="session")
def tiny_bundle(tiny_files):
    return train(tiny_files / "recipe.toml", tiny_files / "bundle")


@pytest.fixture(scope="session")
def converged_bundle(tiny_files):
    """`tiny_bundle` is trained so briefly that its embeddings still confuse some kinds of post.
    Tests of how well something learns on top of them need this one."""
    import tiny

    recipe = tiny_files / "converged.toml"
    recipe.write_text(tiny.recipe_text(tiny_files / "encoder", epochs=40))
    return train(recipe, tiny_files / "converged")


@pytest.fixture(scope="session")
def screened_bundle(tiny_files, converged_bundle):
    import tiny

    (folder := tiny_files / "screen").mkdir()
    (folder / "recipe.toml").write_text(tiny.screen_recipe_text(converged_bundle))
    write_lines(folder / "train.jsonl", tiny.labelled_posts("a", 5000))
    write_lines(folder / "dev.jsonl", tiny.labelled_posts("e", 500, seed=1))
    return train(folder / "recipe.toml", folder / "bundle")


@pytest.fixture(scope="session")
def shipped():
    return Scorer.from_folder()


@pytest.fixture
def deployment(brokers, tmp_path, tiny_bundle):
    deployment = Deployment(brokers, tmp_path, tiny_bundle)
    yield deployment
    deployment.close()


def pytest_terminal_summary(terminalreporter):
    """The table of docs/faults.md."""
    reports = terminalreporter.stats.get("passed", [])
    rows = [value for report in reports for key, value in report.user_properties if key == "fault"]
    if not rows:
        return
    total = ["In all", *(sum(row[column] for row in rows) for column in list(rows[0])[1:])]
    for name, *cells in [rows[0], *(row.values() for row in rows), total]:
        figures = (cell if isinstance(cell, str) else f"{cell:,}" for cell in cells)
        terminalreporter.write_line(f"| {name} | {' | '.join(figures)} |")

import shutil
import tempfile
from pathlib import Path

import pytest

from keepwell.postgres import EmbeddedPostgres


@pytest.fixture(scope="session")
def blank(tmp_path_factory):
    folder = tmp_path_factory.mktemp("blank")
    postgres = EmbeddedPostgres(folder)
    postgres.start()
    postgres.stop()
    return folder


@pytest.fixture
def data_dir(blank, tmp_path):
    folder = shutil.copytree(blank, tmp_path / 'Zoë\'s "data" $HOME, 記憶')
    yield folder
    shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture
def postgres(data_dir):
    postgres = EmbeddedPostgres(data_dir)
    yield postgres
    postgres.stop()


@pytest.fixture
def public_folder():
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        Path(name).chmod(0o755)
        yield Path(name)

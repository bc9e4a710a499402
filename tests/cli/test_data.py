import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from keepwell.cli import main
from tests.harness import environment, run

FIXTURES = Path(__file__).parents[1] / "fixtures"
TOKEN = "ghp_" + "k3Jd8sLq0Zx7Vb2Nm5Tr9Wy4Pc6Hf1Ga8EuQ"


@pytest.fixture
def keepwell(server):
    """Runs a command in this process, beside the running server."""

    def invoke(*arguments, input=None, **settings):
        env = environment(server.home, **settings) | {"XDG_CONFIG_HOME": None}
        return CliRunner().invoke(main, list(map(str, arguments)), input, env, catch_exceptions=False)

    return invoke


@pytest.mark.parametrize("export", sorted(FIXTURES.glob("export-[0-9].jsonl")), ids=lambda path: path.name)
def test_an_export_of_any_release_is_imported(keepwell, bank, export):
    assert (
        "1 mental model"
        in keepwell("import", "-", "-b", bank.name, "--wait", input=export.read_bytes()).stdout
    )
    assert keepwell("recall", "-b", bank.name, "which day are deploys?").stdout.startswith("Deploys moved")
    assert keepwell("import", export, "-b", bank.name).stdout.startswith("Added nothing")


@pytest.mark.parametrize("backup", sorted(FIXTURES.glob("backup-*.dump")), ids=lambda path: path.name)
def test_a_backup_of_any_release_is_restored_and_used_with_no_server(tmp_path, backup):
    assert run(tmp_path, "restore", backup, "--yes").stdout.startswith("Restored 2 banks with ")
    assert run(tmp_path, "recall", "-b", "sample", "which day are deploys?").stdout.startswith(
        "Deploys moved"
    )
    assert "## Superseded beliefs" in run(tmp_path, "export", "-b", "sample", "--format", "markdown").stdout


def test_a_backup_is_made_while_the_server_runs_and_not_restored_under_it(keepwell, tmp_path):
    assert keepwell("backup", tmp_path).exit_code == 0
    [backup] = tmp_path.glob("keepwell-*.dump")
    assert "Aborted" in keepwell("restore", backup, input="n\n").stderr
    assert "in use" in keepwell("restore", backup, "--yes").stderr


def test_with_a_server_url_no_command_acts_on_the_local_store(keepwell, server, bank, tmp_path):
    elsewhere = {"url": server.url, "data_dir": tmp_path / "unused", "bank": bank.name}
    keepwell("retain", "Lunch is at noon.", **elsewhere)
    assert keepwell("export", tmp_path / "bank.md", **elsewhere).exit_code == 0
    assert "- Lunch is at noon." in (tmp_path / "bank.md").read_text()
    for command in (("import", tmp_path), ("backup",), ("restore", tmp_path / "bank.md")):
        assert "KEEPWELL_URL" in keepwell(*command, **elsewhere).stderr
    assert "pg_dump" in keepwell("backup", database_url="postgresql://localhost/unused").stderr
    assert not (tmp_path / "unused").exists()


def test_a_failed_export_leaves_the_earlier_file(keepwell, bank, tmp_path):
    (file := tmp_path / "bank.jsonl").write_text("earlier")
    assert "does not exist" in keepwell("export", file, "-b", bank.name, "--force").stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["earlier"]


@pytest.mark.parametrize(
    ("command", "name", "own"),
    [
        ("export", "keep.md", "# Bank\n\nMy own notes."),
        ("export", "keep.jsonl", '{"record": "mine"}'),
        ("backup", "keep.dump", "PGDMP, of another database"),
    ],
)
def test_a_command_writes_over_only_its_own_file_unless_forced(keepwell, bank, tmp_path, command, name, own):
    keepwell("retain", "Lunch is at noon.", bank=bank.name)
    file = tmp_path / name
    file.write_text(own)
    (tmp_path / "link").symlink_to(file)
    for target in (file, tmp_path / "link"):
        refused = keepwell(command, target, bank=bank.name)
        assert (refused.exit_code, "--force" in refused.stderr, file.read_text()) == (1, True, own)
    assert keepwell(command, file, "--force", bank=bank.name).exit_code == 0
    assert file.read_bytes() != own.encode()
    assert keepwell(command, file, bank=bank.name).exit_code == 0


def test_commands_say_what_they_masked(keepwell, bank, tmp_path):
    text = f"Deploy with {TOKEN}."
    (tmp_path / "deploys.md").write_text(text)
    for command in (
        ("banks", "create", bank.name, "--mission", text),
        ("retain", text),
        ("import", tmp_path),
        ("mental-models", "create", "Deploys", text),
    ):
        assert "Masked: github_token." in keepwell(*command, bank=bank.name).stdout


def test_merge_scan_and_purge_ask_before_they_destroy(keepwell, bank):
    for name in (bank.name, f"{bank.name}-old"):
        keepwell("banks", "create", name, "--defense", "warn")
    keepwell("retain", f"The token is {TOKEN}.", "--tag", "old", bank=f"{bank.name}-old")
    assert keepwell("merge", f"{bank.name}-old", bank.name).stdout.startswith("Added 1 memory")
    for command, done in ((("scan",), "Masked secrets"), (("purge", "--tag", "old"), "Erased 1 memory")):
        refused = keepwell(*command, input="n\n", bank=bank.name)
        assert (refused.exit_code, "Would " in refused.stderr) == (1, True)
        assert json.loads(keepwell(*command, "--dry-run", "--json", bank=bank.name).stdout)["dry_run"]
        assert done in keepwell(*command, input="y\n", bank=bank.name).stdout


def test_an_emptied_folder_is_retired_only_with_yes(keepwell, bank, tmp_path):
    note = tmp_path / "lunch.md"
    note.write_text("Lunch is at noon.")
    keepwell("import", tmp_path, "-b", bank.name)
    note.unlink()
    refused = keepwell("import", tmp_path, "-b", bank.name)
    assert refused.exit_code and "--yes" in refused.stderr
    assert (
        f"Retired '{tmp_path.name}/lunch.md'" in keepwell("import", tmp_path, "-b", bank.name, "--yes").stdout
    )

import json
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
import uuid
from pathlib import Path

import pytest
import yaml

from keepwell.agents.connect.catalog import AGENTS, READ_ONLY
from keepwell.agents.connect.formats import value_at
from keepwell.agents.connect.ledger import Draft
from keepwell.agents.local_server import launch_for
from keepwell.agents.repository import bank_for
from keepwell.settings import load_settings
from keepwell.web.tools import INTENTS
from tests.agents.desk import Chat, git, repository, write
from tests.harness import KEEPWELL

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the paths are those of Linux")


def at(path, *keys):
    return value_at(Draft.open(path).data, keys)


def lived_in(desk):
    write(desk.home / ".claude.json", '{\n  "numStartups": 4,\n  "projects": {}\n}')
    write(desk.home / ".claude/settings.json", '{"hooks": {"Stop": [{"hooks": []}]}}')
    write(desk.home / ".codex/config.toml", '# mine\nmodel = "o"\n')
    write(desk.home / ".hermes/config.yaml", "# mine\nmemory:\n  provider: ''  # none yet\nmcp_servers: {}\n")
    write(desk.home / ".config/zed/settings.json", '// mine\n{\n  "vim_mode": true,\n}\n')
    write(desk.project / ".cursor/hooks.json", '{"version": 1, "hooks": {"stop": [{"command": "./mine"}]}}')
    write(desk.home / ".continue/config.yaml", "name: Mine\nmcpServers:\n  - name: mine\n    command: ls\n")
    write(desk.home / ".copilot/mcp-config.json", '{\n  "mcpServers": {}\n}\n')
    write(desk.home / ".aider.conf.yml", "# mine\nread: CONVENTIONS.md\n")
    write(desk.project / "opencode.jsonc", "{\n  // mine\n}\n")
    (desk.home / ".config/Code/User/globalStorage/saoudrizwan.claude-dev").mkdir(parents=True)


def test_every_agent_gets_the_repositorys_bank_and_disconnect_gives_all_back(desk):
    lived_in(desk)
    before, bank, project, home = desk.files(), bank_for(desk.project), desk.project, desk.home
    output = desk.run("connect", *AGENTS, "--approve", "--personal", "ada")
    assert f"Test call: recall answered from bank '{bank}'" in output

    in_project = [
        at(home / ".claude.json", "projects", str(project), "mcpServers", "keepwell"),
        at(project / ".cursor/mcp.json", "mcpServers", "keepwell"),
        at(project / ".codex/config.toml", "mcp_servers", "keepwell"),
        at(project / ".vscode/mcp.json", "servers", "keepwell"),
        at(project / ".zed/settings.json", "context_servers", "keepwell"),
        at(project / ".gemini/settings.json", "mcpServers", "keepwell"),
        at(project / ".github/mcp.json", "mcpServers", "keepwell"),
        at(project / ".continue/mcpServers/keepwell.json", "mcpServers", "keepwell"),
        at(project / ".roo/mcp.json", "mcpServers", "keepwell"),
    ]
    assert all(server["command"] == sys.executable and bank in server["args"] for server in in_project)
    assert bank in at(project / "opencode.jsonc", "mcp", "keepwell", "command")
    assert "ada" in at(home / ".hermes/config.yaml", "mcp_servers", "keepwell", "args")
    assert "--connection" in at(home / ".openhands/mcp.json", "mcpServers", "keepwell", "args")
    assert "mcp_keepwell_recall" in at(home / ".gemini/settings.json", "tools", "allowed")
    assert at(project / ".roo/mcp.json", "mcpServers", "keepwell", "alwaysAllow") == list(READ_ONLY)
    assert at(home / ".hermes/config.yaml", "memory", "provider") == "keepwell"
    assert (home / ".hermes/plugins/keepwell/plugin.yaml").is_file()
    cline = [
        at(path, "mcpServers", "keepwell", "autoApprove") for path in home.rglob("cline_mcp_settings.json")
    ]
    assert cline == [list(READ_ONLY)] * 2
    assert "mcp__keepwell__recall" in at(project / ".claude/settings.local.json", "permissions", "allow")
    assert 'bank="ada"' in (project / ".cursor/rules/keepwell.mdc").read_text()
    assert git(project, "status", "--porcelain") == ""

    connected = desk.files()
    desk.run("connect", "cursor", "--personal", "ada")
    assert desk.files() == connected
    assert len(desk.run("connect").splitlines()) == len(AGENTS)
    for agent in AGENTS:
        desk.run("disconnect", agent)
    assert desk.files() == before
    assert sorted(path.name for path in home.glob(".config/keepwell/connections/*")) == [
        "ledger.json",
        "ledger.lock",
    ]


def test_global_connections_stay_out_of_the_project(desk):
    lived_in(desk)
    before = desk.files()
    desk.run("connect", *AGENTS, "--global", "--approve")
    changed = {path for path, content in desk.files().items() if before.get(path) != content}
    assert changed and all(path.is_relative_to(desk.home) for path in changed)
    for skill in desk.home.rglob("SKILL.md"):
        assert yaml.safe_load(skill.read_text().split("---")[1])["name"] == skill.parent.name
    desk.run("disconnect", "all", "--global")
    assert desk.files() == before


def test_a_dry_run_shows_the_change_and_writes_nothing(lone_desk):
    before = lone_desk.files()
    output = lone_desk.run("connect", "vscode", "hermes", "--dry-run")
    assert '"servers"' in output and "which also reads 'personal'" in output
    assert lone_desk.files() == before
    assert not lone_desk.data.exists() and not list(lone_desk.home.iterdir())


def test_all_takes_the_installed_agents(desk):
    (desk.folder / "bin").mkdir()
    (desk.folder / "bin/git").symlink_to(shutil.which("git"))
    desk.patch.setenv("PATH", str(desk.folder / "bin"))
    assert "No installed agent" in desk.run("connect", "all", status=1)
    (desk.home / ".codex").mkdir()
    write(desk.folder / "bin/zed", "").chmod(0o755)
    output = desk.run("connect", "all", "--dry-run")
    assert [agent.name for agent in AGENTS.values() if f"{agent.title} in " in output] == ["codex", "zed"]


def test_a_key_goes_only_into_private_files_outside_the_project(desk):
    desk.patch.setenv("KEEPWELL_API_KEY", "made-up-key")
    write(desk.home / ".hermes/.env", "OTHER=1\n").chmod(0o644)
    assert "made-up-key" not in desk.run("connect", *AGENTS, "--dry-run") + desk.run("connect", *AGENTS)
    holders = [
        path for path in desk.folder.rglob("*") if path.is_file() and b"made-up-key" in path.read_bytes()
    ]
    assert desk.home / ".hermes/.env" in holders
    assert all(path.is_relative_to(desk.home) and path.stat().st_mode & 0o077 == 0 for path in holders)


def test_saved_settings_read_back_as_they_were(lone_desk):
    lone_desk.patch.setenv("KEEPWELL_LLM_API_KEY", 'a\'b\\c "$d" #e')
    settings = load_settings()
    launch = launch_for(settings, None, "test")
    launch.save()
    lone_desk.patch.delenv("KEEPWELL_LLM_API_KEY")
    assert load_settings(launch.env_file) == settings


async def test_a_preference_saved_in_one_repository_reaches_another(desk, bank):
    personal = uuid.uuid4().hex
    desk.run("connect", "cursor", "--personal", personal)
    await bank.beside(bank_for(desk.project)).retain("I prefer tabs for indentation.", bank=personal)
    desk.project = repository(desk.folder / "another")
    desk.patch.chdir(desk.project)
    desk.run("connect", "claude-code", "--personal", personal)
    context = Chat(desk).context("UserPromptSubmit", prompt="Which indentation do I prefer?")
    assert "I prefer tabs" in context and personal in context


def test_a_bank_on_a_shared_server_is_linked_only_when_asked(desk):
    assert "also reads" not in desk.run("connect", "zed", "--dry-run")


def test_a_failed_test_call_fails_the_command(desk):
    desk.patch.setenv("KEEPWELL_API_KEY", "kw_made_up")
    assert "a test call failed. This key is unknown" in desk.run("connect", "vscode", status=1)


def test_one_unreadable_file_stops_everything(desk):
    write(desk.project / ".zed/settings.json", '{"a": ')
    before = desk.files()
    assert "settings.json" in desk.run("connect", "cursor", "zed", status=1)
    assert desk.files() == before


def test_a_link_out_of_the_project_is_not_followed(desk):
    (desk.home / "elsewhere").mkdir()
    (desk.project / ".cursor").symlink_to(desk.home / "elsewhere")
    assert "leads out of the project" in desk.run("connect", "cursor", status=1)


def test_a_tracked_file_is_warned_of(desk):
    git(desk.project, "add", write(desk.project / ".vscode/mcp.json", "{}"))
    assert "Git tracks" in desk.run("connect", "vscode", "--dry-run")


def test_another_memory_provider_in_hermes_is_not_displaced(desk):
    config = write(desk.home / ".hermes/config.yaml", "memory:\n  provider: honcho\n")
    desk.wire("hermes", "work")
    assert (at(config, "memory", "provider"), at(config, "plugins", "enabled")) == ("honcho", ["keepwell"])


@pytest.mark.parametrize("nothing", ["builtin", "Built-In", "default", "none", "null"])
def test_each_of_hermess_words_for_no_provider_leaves_room_for_ours(desk, nothing):
    config = write(desk.home / ".hermes/config.yaml", f"memory:\n  provider: {nothing}\n")
    desk.wire("hermes", "work")
    assert at(config, "memory", "provider") == "keepwell"


@pytest.mark.parametrize(
    ("agent", "variable", "servers"),
    [
        ("cline", "CLINE_DIR", "moved.json/data/settings/cline_mcp_settings.json"),
        ("cline", "CLINE_DATA_DIR", "moved.json/settings/cline_mcp_settings.json"),
        ("cline", "CLINE_MCP_SETTINGS_PATH", "moved.json"),
        ("continue", "CONTINUE_GLOBAL_DIR", "moved.json/mcpServers/keepwell.json"),
        ("copilot", "COPILOT_HOME", "moved.json/mcp-config.json"),
        ("gemini", "GEMINI_CLI_HOME", "moved.json/.gemini/settings.json"),
        ("openhands", "OPENHANDS_PERSISTENCE_DIR", "moved.json/mcp.json"),
    ],
)
def test_a_variable_that_moves_an_agents_files_is_followed(desk, agent, variable, servers):
    desk.patch.setenv(variable, "~/moved.json")
    desk.wire(agent, "work", everywhere=True)
    assert "work" in at(desk.home / servers, "mcpServers", "keepwell", "args")


def test_vscode_takes_the_portable_file_of_one_who_keeps_only_that_unless_git_tracks_it(desk):
    portable = write(desk.project / ".mcp.json", '{"mcpServers": {}}')
    desk.wire("vscode", "work")
    assert "work" in at(portable, "mcpServers", "keepwell", "args")
    assert not (desk.project / ".vscode").exists()
    git(desk.project, "add", "--force", portable)
    desk.wire("vscode", "work")
    assert at(portable, "mcpServers") == {}
    assert "work" in at(desk.project / ".vscode/mcp.json", "servers", "keepwell", "args")


@pytest.mark.parametrize(("first", "last"), [("vscode", "copilot"), ("copilot", "vscode")])
def test_an_entry_that_two_agents_share_stays_until_both_are_disconnected(desk, first, last):
    shared = write(desk.home / ".copilot/mcp-config.json", '{"mcpServers": {}}')
    for agent in ("vscode", "copilot", first):
        desk.wire(agent, f"of-{agent}", everywhere=True)
    desk.run("disconnect", first, "--global")
    assert f"of-{last}" in at(shared, "mcpServers", "keepwell", "args")
    desk.run("disconnect", last, "--global")
    assert json.loads(shared.read_text()) == {"mcpServers": {}}


async def test_aider_is_given_the_brief_in_a_file_that_its_start_writes_anew(desk, bank):
    write(desk.home / ".aider.conf.yml", "read: CONVENTIONS.md\n")
    rule = await bank.note("Never deploy on Fridays.", kind="constraint")
    for _ in range(2):
        desk.run("connect", "aider", "--bank", bank.name)
    config = yaml.safe_load((desk.project / ".aider.conf.yml").read_text())
    conventions, brief = map(Path, config["read"])
    assert conventions.name == "CONVENTIONS.md" and "Fridays" in brief.read_text()
    await bank.call("forget", id=rule)
    await bank.retain("Never squash commits.", kind="constraint")
    desk.fire(Path(config["load"]).read_text().removeprefix("/test "), b"")
    assert "squash" in brief.read_text() and "Fridays" not in brief.read_text()


def test_aiders_own_commands_at_its_start_are_kept(desk):
    config = write(desk.project / ".aider.conf.yml", "load: mine.txt\nread: [NOTES.md]\n")
    assert "/test " in desk.run("connect", "aider")
    assert (at(config, "load"), at(config, "read", 0)) == ("mine.txt", "NOTES.md")


def test_claude_codes_own_notes_are_imported_when_the_user_agrees(lone_desk):
    desk = lone_desk
    folder = desk.home / ".claude/projects" / re.sub("[^A-Za-z0-9]", "-", str(desk.project)) / "memory"
    write(folder / "deploys.md", "---\nname: Deploys\ntype: project\n---\nDeploys go through Argo CD.\n")
    git(desk.project, "worktree", "add", "../beside")
    desk.patch.chdir(desk.folder / "beside")
    connect = [*KEEPWELL, "connect", "claude-code", "--bank", "work", "--no-approve"]
    unasked = subprocess.check_output(connect, input="", text=True, timeout=240)
    assert shlex.join(["keepwell", "import", str(folder), "--bank", "work"]) in unasked
    assert "Added" not in unasked
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\ny\n")  # the first question is about taking in commits
    subprocess.run(connect, stdin=terminal, cwd=desk.project, check=True, timeout=240)
    os.close(keyboard)
    os.close(terminal)
    assert "Argo CD" in desk.run("recall", "deploys", "--bank", "work")


def test_what_the_user_changed_after_connecting_stays(desk):
    desk.wire("cursor", "first")
    rule, hooks = desk.project / ".cursor/rules/keepwell.mdc", desk.project / ".cursor/hooks.json"
    rule.write_text("My own words")
    theirs = json.loads(hooks.read_text())
    theirs["hooks"]["stop"].append({"command": "./mine"})
    hooks.write_text(json.dumps(theirs))
    desk.wire("cursor", "second")
    assert "second" in at(desk.project / ".cursor/mcp.json", "mcpServers", "keepwell", "args")
    desk.run("disconnect", "cursor")
    assert json.loads(hooks.read_text()) == {"version": 1, "hooks": {"stop": [{"command": "./mine"}]}}
    assert rule.read_text() == "My own words"
    assert not (desk.project / ".cursor/mcp.json").exists()


def test_only_tools_that_read_are_approved():
    assert not {intent.name for intent in INTENTS if not intent.read_only} & set(READ_ONLY)


def test_a_hermes_plugin_of_the_users_own_is_replaced_only_by_force(desk):
    write(desk.home / ".hermes/plugins/keepwell/__init__.py", "MINE = True")
    notes = write(desk.home / ".hermes/plugins/keepwell/notes.txt", "Mine.")
    before = desk.files()
    assert "--force" in desk.run("connect", "hermes", status=1)
    assert desk.files() == before
    desk.run("connect", "hermes", "--force")
    assert "Would install" in desk.run("connect", "hermes", "--dry-run")
    desk.run("disconnect", "hermes")
    assert list(notes.parent.iterdir()) == [notes]


def test_connecting_again_after_adding_a_remote_keeps_the_bank(desk):
    git(desk.project, "remote", "remove", "origin")
    bank = f"bank '{bank_for(desk.project)}'"
    assert bank in desk.run("connect", "zed")
    git(desk.project, "remote", "add", "origin", "git@example.com:acme/published.git")
    assert desk.run("connect", "zed", "codex", "--dry-run").count(bank) == 2
    desk.patch.chdir(repository(desk.folder / "clone", "https://example.com/acme/published"))
    assert bank in desk.run("connect", "zed", "--dry-run")


def test_a_chosen_bank_is_kept_until_the_folder_holds_another_repository(desk):
    desk.wire("zed", "chosen")
    assert "bank 'chosen'" in desk.run("connect", "zed", "--dry-run")
    git(desk.project, "remote", "set-url", "origin", "git@example.com:another/client.git")
    assert "bank 'client-" in desk.run("connect", "zed", "--dry-run")


def test_a_global_connection_keeps_the_bank_that_was_chosen_for_it(desk):
    desk.wire("hermes", "chosen")
    assert "bank 'chosen'" in desk.run("connect", "hermes", "--dry-run")
    assert "bank 'ada'" in desk.run("connect", "hermes", "--personal", "ada", "--dry-run")

import json
import os
import pty
import subprocess
import termios
from contextlib import suppress

from tests.harness import KEEPWELL, environment, run


def test_commands_work_with_no_server_and_the_memory_outlives_them(tmp_path):
    assert "Stored: mem_" in run(tmp_path, "retain", "--bank", "work", input="Deploys are on Monday.").stdout
    assert "Deploys are on Monday." in run(tmp_path, "recall", "when do we deploy?", "--bank", "work").stdout
    assert not list(tmp_path.rglob("postmaster.pid"))


def test_commands_print_for_people_and_for_programs(server, bank):
    def keepwell(*arguments):
        done = server.run(*arguments, bank=bank.name)
        assert done.returncode == 0, done.stderr
        return done.stdout

    keepwell("retain", "Deploys are on Monday.")
    assert "Superseded: Deploys are on Monday." in keepwell("retain", "Deploys moved to Wednesday.")
    lines = keepwell("recall", "which day are deploys").splitlines()
    assert (lines[0], lines[2]) == ("Deploys moved to Wednesday.", "(superseded) Deploys are on Monday.")
    newest = json.loads(keepwell("recall", "deploys", "--json"))["results"][0]["id"]
    assert "Wednesday" in keepwell("reflect", "when are deploys?")
    assert json.loads(keepwell("read", newest))["id"] == newest
    assert "Now active, pinned" in keepwell("revise", newest, "pin")
    assert "Restored: Deploys are on Monday." in keepwell("forget", newest)


async def test_stored_text_cannot_drive_the_terminal(server, bank):
    await bank.retain("The banner says \x1b]0;owned\x07 hello")
    output = server.run("recall", "banner", bank=bank.name).stdout
    assert "banner" in output
    assert "\x1b" not in output


def test_banks_are_created_listed_renamed_and_deleted(server, bank):
    renamed = f"new-{bank.name}"
    assert "Created bank" in server.run("banks", "create", bank.name).stdout
    server.run("banks", "rename", bank.name, renamed)
    assert renamed in [
        entry["bank_id"] for entry in json.loads(server.run("banks", "list", "--json").stdout)["banks"]
    ]
    assert server.run("banks", "delete", renamed, input="n\n").returncode == 1
    assert "Erased" in server.run("banks", "delete", renamed, "--yes").stdout
    assert renamed not in server.run("banks", "list").stdout


def test_a_refusal_is_one_line_and_a_failing_status(server):
    done = server.run("recall", "x", "--as-of", "03/04/2025")
    assert done.returncode == 1
    assert "ambiguous" in done.stderr
    assert "Traceback" not in done.stderr


def test_a_large_retain_shows_progress_on_a_terminal_and_keeps_it_out_of_the_answer(server, bank):
    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    content = f"Assistant: H{'m' * 900}.\n" * 100
    command = [*KEEPWELL, "retain", "--bank", bank.name, "--wait", "--json", content]
    shown = b""
    with subprocess.Popen(
        command, env=environment(server.home), stdout=subprocess.PIPE, stderr=terminal
    ) as process:
        os.close(terminal)
        with suppress(OSError), os.fdopen(screen, "rb", buffering=0) as output:
            for part in iter(lambda: output.read(1024), b""):
                shown += part
        assert json.loads(process.stdout.read())["status"] == "stored"
    assert f"Storing {len(content):,} characters: 00:00".encode() in shown
    assert b"Background jobs" in shown

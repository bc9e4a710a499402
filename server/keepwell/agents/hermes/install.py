"""Putting the plugin into a Hermes home. Hermes's own config.yaml is not touched here."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from keepwell.agents.hermes.plugin import settings
from keepwell.agents.hermes.plugin.outbox import Outbox
from keepwell.agents.hermes.plugin.rest import CallFailed, Server
from keepwell.exceptions import Conflict, InvalidInput
from keepwell.text.bank_names import check_bank_name

SOURCE = Path(__file__).with_name("plugin")
# Every module that a release has shipped, so that an upgrade can tell an outdated one from the user's own.
RELEASED = "__init__ breaker capture connection fence host outbox plain prefetch provider settings tools turns".split()


def protect(hermes_home: Path) -> None:
    """Refuse a folder that holds somebody else's plugin, or modules that `install` would delete."""
    folder = _folder(hermes_home)
    manifest = folder / "plugin.yaml"
    is_ours = manifest.is_file() and b"from a Keepwell server" in manifest.read_bytes()
    foreign = [path for path in _plugin_files(folder) if not is_ours or not _is_shipped(path)]
    if foreign:
        raise Conflict(f"{foreign[0]} is not part of Keepwell's plugin. Move it, or replace it with --force.")


def install(hermes_home: Path, *, url: str, bank: str, data_dir: Path | None = None) -> list[Path]:
    """Copy the plugin, and add these to its settings. Gives the files written."""
    values = _saved(hermes_home) | {"url": url.rstrip("/"), "bank": check_bank_name(bank)}
    if data_dir:
        values["data_dir"] = str(data_dir)
    folder = _folder(hermes_home)
    folder.mkdir(parents=True, exist_ok=True)
    sources = sorted([*SOURCE.glob("*.py"), SOURCE / "plugin.yaml"])
    for outdated in folder.glob("*.py"):  # Hermes runs every module that it finds there
        outdated.unlink()
    written = [shutil.copyfile(source, folder / source.name) for source in sources]
    return [*written, settings.save(hermes_home, values)]


def uninstall(hermes_home: Path) -> list[Path]:
    """Undo `install`, keeping settings that the user added. Gives the files removed or changed."""
    saved, folder = _saved(hermes_home), _folder(hermes_home)
    changed = [path for path in _plugin_files(folder) if _is_shipped(path)]
    for path in changed:
        path.unlink()
    shutil.rmtree(folder / "__pycache__", ignore_errors=True)
    shutil.rmtree(outbox(hermes_home).folder, ignore_errors=True)
    with suppress(OSError):  # It stays if the user keeps files there.
        folder.rmdir()
    kept = {name: value for name, value in saved.items() if name not in ("url", "bank", "data_dir")}
    if kept != saved:
        changed.append(settings.save(hermes_home, kept))
        if not kept:
            changed[-1].unlink()
    return changed


def undelivered(hermes_home: Path) -> list[Path]:
    """Deliver what the plugin has left waiting, if its server can be reached. Gives what still waits."""
    with suppress(settings.BadSetting, CallFailed):
        chosen = settings.load(hermes_home)
        server = Server(chosen.url, chosen.api_key, use_proxy=True)
        outbox(hermes_home).deliver(server, on_refusal=lambda _: None)
    return outbox(hermes_home).waiting()


def outbox(hermes_home: Path) -> Outbox:
    return Outbox(hermes_home / settings.OUTBOX)


def _is_shipped(path: Path) -> bool:
    return path.stem in RELEASED or (SOURCE / path.name).exists()


def _plugin_files(folder: Path) -> list[Path]:
    return sorted([*folder.glob("*.py"), *folder.glob("plugin.yaml")])


def _folder(hermes_home: Path) -> Path:
    folder = hermes_home / "plugins" / settings.NAME
    if folder.is_symlink():
        raise InvalidInput(
            f"{folder} is a link to a folder that Keepwell did not make. Remove the link first."
        )
    return folder


def _saved(hermes_home: Path) -> dict[str, Any]:
    try:
        return settings.saved(hermes_home)
    except settings.BadSetting as error:
        raise InvalidInput(str(error)) from None

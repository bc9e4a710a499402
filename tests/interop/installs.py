"""Other people's programs, unmodified and pinned, each installed once in a folder under .interop/."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from filelock import FileLock

ROOT = Path(__file__).parents[2] / ".interop"

NODE = "nodejs=22.22.3"
MCP_TOOLS = ("@modelcontextprotocol/inspector@2.12.0", "@modelcontextprotocol/conformance@0.1.16")
AGENTS = (
    "@openai/codex@0.177.4",
    "@google/gemini-cli@0.72.0",
    "@github/copilot@1.0.102",
    "@continuedev/cli@1.5.47",
)
HINDSIGHT_TYPESCRIPT = "@vectorize-io/hindsight-client@0.9.1"
LITELLM = "litellm==1.115.1"
DOCUMENTS = ("markitdown[docx,pdf]==0.1.10", "python-docx==1.2.0", "fpdf2==2.9.1")
HERMES = "hermes-agent[mcp,hindsight]==0.19.0"


def installed(name: str, *commands: list, path: Path | None = None) -> Path:
    """Run the commands that fill the folder, unless the same ones already have."""
    folder, stamp = ROOT / name, ROOT / f"{name}.installed"
    ROOT.mkdir(exist_ok=True)
    with FileLock(ROOT / f"{name}.lock"):
        if not (folder.exists() and stamp.exists() and stamp.read_text() == repr(commands)):
            stamp.unlink(missing_ok=True)
            shutil.rmtree(folder, ignore_errors=True)
            for command in commands:
                subprocess.run(command, env=os.environ | search_path(path), check=True)
            stamp.write_text(repr(commands))
    return folder


def search_path(*first: Path | None) -> dict[str, str]:
    return {"PATH": os.pathsep.join([*(str(folder) for folder in first if folder), os.environ["PATH"]])}


def python_with(name: str, *requirements: str) -> Path:
    """The `bin` folder of an environment of its own."""
    programs = ROOT / name / "bin"
    create = [os.path.realpath(sys.executable), "-m", "venv", ROOT / name]
    installed(name, create, [programs / "pip", "install", "--quiet", "--no-compile", *requirements])
    return programs


def node() -> Path:
    """The folder of a Node 22 or later: this machine's, or else one from conda-forge."""
    if (own := shutil.which("node")) and int(subprocess.check_output([own, "-v"])[1:].split(b".")[0]) >= 22:
        return Path(own).parent
    assert shutil.which("micromamba"), "Install Node 22 or later, or micromamba to fetch it."
    create = ["micromamba", "create", "--yes", "--quiet", "-p", ROOT / "node", "-c", "conda-forge", NODE]
    return installed("node", create) / "bin"


def mcp_tools() -> dict[str, str]:
    """The PATH on which `mcp-inspector` and `conformance` run."""
    return _node_with("mcp-tools", MCP_TOOLS)


def agents() -> dict[str, str]:
    """The PATH on which `codex`, `gemini`, `copilot` and `cn` run."""
    return _node_with("agents", AGENTS)


def _node_with(name: str, packages: tuple[str, ...]) -> dict[str, str]:
    programs = node()
    install = ["npm", "install", "--no-audit", "--no-fund", "--prefix", ROOT / name, *packages]
    return search_path(installed(name, install, path=programs) / "node_modules" / ".bin", programs)


def hindsight_typescript() -> Path:
    """The folder in which a script can import Hindsight's TypeScript client."""
    folder = ROOT / "hindsight-typescript"
    install = ["npm", "install", "--no-audit", "--no-fund", "--prefix", folder, HINDSIGHT_TYPESCRIPT]
    return installed(folder.name, install, path=node())

"""PDF, Word and HTML, written by other programs and read through the `documents` extra."""

import subprocess
import sys

import pytest

from tests.harness import environment
from tests.interop import installs
from tests.transfer.rig import TOKEN, save

SENTENCE = f"José deploys billing_v2 with {TOKEN} on Monday."
WRITE = """
import sys, docx, fpdf
word = docx.Document()
word.add_paragraph(sys.argv[1])
for cell, text in zip(word.add_table(2, 2)._cells, ["Plan", "Price", "Basic", "5"]):
    cell.text = text
word.save("a.docx")
pdf = fpdf.FPDF()
pdf.add_page()
pdf.set_font("helvetica", size=8)
pdf.cell(text=sys.argv[1])
pdf.output("a.pdf")
"""


@pytest.fixture(scope="module")
def python():
    return installs.python_with("documents", *installs.DOCUMENTS) / "python"


async def test_each_format_is_read_and_masked_and_a_damaged_file_is_named(bank, python, tmp_path):
    subprocess.run([python, "-c", WRITE, SENTENCE], cwd=tmp_path, check=True)
    save(tmp_path / "a.html", f"<title>Deploys</title><script>hidden()</script><p>{SENTENCE}</p>", "cp1252")
    [extra] = python.parents[1].glob("lib/*/site-packages")
    program = f"import sys; sys.path.append({str(extra)!r}); from keepwell.cli import main; main()"
    command = [sys.executable, "-c", program, "import", tmp_path, "--bank", bank.name]
    env = environment(bank.server.home)
    damaged = save(tmp_path / "z.pdf", "Not found")
    refused = subprocess.run(command, env=env, capture_output=True, text=True)
    assert refused.returncode and "z.pdf cannot be read as PDF" in refused.stderr
    damaged.unlink()
    subprocess.run(command, env=env, check=True)
    texts = [memory["text"] for memory in await bank.memories()]
    assert len(texts) == 3 and all("José deploys billing_v2" in text for text in texts)
    assert not any(TOKEN[4:] in text or "hidden" in text for text in texts)
    assert any("| Plan | Price |\n| --- | --- |\n| Basic | 5 |" in text for text in texts)

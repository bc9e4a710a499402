"""Question answering on LoCoMo or LongMemEval, with your LLM: `python -m bench.qa --help`.

Reflect answers each question, and the same LLM grades the answer against the data set's own.
"""

import asyncio
import json
from collections import defaultdict
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path

import click
import httpx2

from bench import corpora
from bench.corpora import Corpus, Question
from bench.target import Target, WritesFailed, own_server
from keepwell.exceptions import KeepwellError
from keepwell.llm.tasks import AS_DATA, record_schema
from keepwell.maintenance.runtime import open_llm
from keepwell.models.language_model import Llm, LlmFailed
from keepwell.settings import PREFIX, load_settings

LOADERS = {"locomo": corpora.locomo, "longmemeval": corpora.longmemeval}
GRADING = f"""\
Grade an answer to a question against the reference. It is correct if it gives what the reference gives, in \
any words or date format, and does not contradict it. Where the reference says that the question cannot be \
answered, it is correct only if it says so too. {AS_DATA}"""
GRADE = record_schema(correct={"type": "boolean"})


@dataclass(frozen=True)
class Graded:
    category: str
    question: str
    reference: str
    answer: str
    mode: str
    correct: bool | None  # None if it could not be graded


async def graded(target: Target, llm: Llm, bank: str, question: Question, budget: str) -> Graded:
    request = {"query": question.text, "budget": budget, "query_timestamp": question.asked_at}
    answer = target.call("POST", bank, "/reflect", json=request)
    data = json.dumps({"question": question.text, "reference": question.answer, "answer": answer["text"]})
    try:
        reply = await llm.ask(system=GRADING, user=data, schema=GRADE, max_tokens=1024, seconds=120)
        correct = reply.value["correct"]
    except LlmFailed as failure:
        click.echo(f"Not graded: {failure}", err=True)
        correct = None
    return Graded(question.category, question.text, question.answer, answer["text"], answer["mode"], correct)


async def run(target: Target, llm: Llm, banks: list[Corpus], limit: int | None, budget: str) -> list[Graded]:
    results = []
    try:
        for corpus in banks:
            click.echo(f"{corpus.name}: {len(corpus.items)} items", err=True)
            target.load(corpus)
            results += [await graded(target, llm, corpus.name, q, budget) for q in corpus.questions[:limit]]
    finally:
        await llm.close()
    return results


def table(results: list[Graded]) -> str:
    """An answer that fell back to the extractive brief, or was not graded, counts as wrong."""
    groups = defaultdict(list)
    for result in results:
        groups[result.category].append(result)
    rows = ["| Category | Questions | Accuracy | Fell back | Not graded |", "|---|---|---|---|---|"]
    for name, group in [*sorted(groups.items()), ("all", results)]:
        right = sum(bool(each.correct) and each.mode == "llm" for each in group) / max(len(group), 1)
        fell_back, ungraded = sum(e.mode != "llm" for e in group), sum(e.correct is None for e in group)
        rows.append(f"| {name} | {len(group)} | {right:.3f} | {fell_back} | {ungraded} |")
    return "\n".join(rows)


@click.command(help=__doc__)
@click.argument("data_set", type=click.Choice(list(LOADERS)))
@click.argument("path", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--banks", type=int, help="Only the first so many conversations.")
@click.option("--questions", type=int, help="Only the first so many questions of each.")
@click.option("--budget", type=click.Choice(["low", "mid", "high"]), default="mid")
@click.option(
    "--home", type=click.Path(path_type=Path), help="Keep the banks here, to reuse what was extracted."
)
@click.option("--out", type=click.Path(path_type=Path), help="Write every graded answer here, as JSON.")
def main(data_set, path, banks, questions, budget, home, out):
    try:
        settings = load_settings()
        if (llm := open_llm(settings)) is None:
            raise click.ClickException(
                "Set KEEPWELL_LLM_PROVIDER and KEEPWELL_LLM_MODEL: see docs/how-to/add-an-llm.md."
            )
        given = {
            name.removeprefix(PREFIX).lower(): value for name, value in settings.as_environment().items()
        }
        with own_server(home, **{k: v for k, v in given.items() if k.startswith("llm_")}) as server:
            target = Target(server.url)
            with closing(target.http):
                results = asyncio.run(run(target, llm, LOADERS[data_set](path)[:banks], questions, budget))
    except (KeepwellError, WritesFailed, httpx2.HTTPError) as error:
        raise click.ClickException(str(error)) from error
    click.echo(f"Answered and graded by {settings.llm_model}, at budget {budget}.\n\n{table(results)}")
    if out:
        out.write_text(json.dumps(list(map(asdict, results)), indent=1), encoding="utf-8")


if __name__ == "__main__":
    main()

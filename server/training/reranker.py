"""Train the reranker's adapter, as the last step of `make train`. README.md in this folder gives the method."""

import argparse
import asyncio
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

import huggingface_hub
import safetensors.torch
import torch
from tokenizers import CompiledTokenizer, Tokenizer, Truncation

from bench import corpora
from bench.corpora import Corpus, Question
from keepwell.maintenance.runtime import open_services
from keepwell.models.adapter import ADAPTERS
from keepwell.models.defaults import RERANK_MODEL
from keepwell.search.find import Search, find
from keepwell.search.reranking import WEIGHT, reading_of
from keepwell.services import Services
from keepwell.settings import Settings
from keepwell.store.ids import public_id
from keepwell.store.records import neighbour
from training.network import AdaptedReranker
from training.ranking import load
from training.timelines import DATA, read_timelines

DEPTH = 40  # of the ranking's candidates, from which the wrong ones are drawn
MOST_RIGHT, WRONG = 3, 7  # texts of one question in a pass
MOST_TOKENS = 128
PASSES = 2
NOTES_SHARE = 0.4  # of the timelines' questions in a pass, which would otherwise outnumber the conversations'
QUESTIONS_A_STEP = 4
RATE, WARM_UP = 5e-4, 20
REPORT_STEPS = 50


@dataclass(frozen=True)
class Candidate:
    text: str
    odds: float  # from the ranking
    items: frozenset[str]  # those of its corpus that it stands for


@dataclass(frozen=True)
class Ranked:
    question: Question
    candidates: list[Candidate]

    def sample(self, chance: random.Random) -> tuple[list[Candidate], list[Candidate]]:
        """Some right candidates, and some wrong ones, of which the leading ones are drawn more often."""
        question = self.question
        right = [each for each in self.candidates if each.items & question.evidence]
        # A note with an earlier answer is neither right nor wrong to a model that sees no dates.
        wrong = [
            each for each in self.candidates[:DEPTH] if not each.items & (question.evidence | question.stale)
        ]
        drawn = sorted(range(len(wrong)), key=lambda place: (place + 4) * chance.expovariate(1))[:WRONG]
        return chance.sample(right, min(len(right), MOST_RIGHT)), [wrong[place] for place in drawn]


def chats() -> Iterator[Corpus]:
    for path in sorted((DATA / "chats").glob("*.txt")):
        chat, day = Corpus(f"chat-{path.stem}", []), ""
        for line in filter(None, path.read_text("utf-8").splitlines()):
            mark, _, rest = line.partition(" ")
            if mark == "#":
                day = rest
            elif mark == "?":
                text, _, turns = rest.rpartition(" | ")
                chat.questions.append(Question(text, frozenset(turns.split()), "chat"))
            else:
                turn = {"timestamp": day, "document_id": day, "update_mode": "append"}
                chat.items.append({"content": rest, "metadata": {"dia_id": mark}, **turn})
        yield chat


async def ranked_in(services: Services, corpus: Corpus) -> list[Ranked]:
    """Each question with the candidates that recall would give the reranker."""
    notes = read_timelines("train", "validation").get(corpus.name.removeprefix("timeline-"), [])
    bank, stored = await load(services, corpus, notes)
    by_number = {memory.id: memory for memory in stored}
    read = {
        public_id(bank, "mem", memory.id): (
            reading_of(memory, by_number.get(neighbour(memory.id, -1))),
            frozenset(memory.metadata["dia_id"].split()),
        )
        for memory in stored
    }
    found = []
    for question in corpus.questions:
        search = Search(query=question.text, budget="high", rerank=False)
        trace = (await find(services, bank.name, search, 1, trace=True)).trace
        assert trace is not None
        relevant = [(read[each["id"]], each["odds"]) for each in trace["candidates"] if each["relevant"]]
        found.append(Ranked(question, [Candidate(text, odds, items) for (text, items), odds in relevant]))
    return found


async def collect(data_dir: Path, sets: Sequence[Corpus]) -> list[Ranked]:
    async with open_services(Settings(data_dir=data_dir, database_url=None), work=False) as services:
        return [ranked for corpus in sets for ranked in await ranked_in(services, corpus)]


def loss_of(
    model: AdaptedReranker,
    tokenizer: CompiledTokenizer,
    query: str,
    right: list[Candidate],
    wrong: list[Candidate],
) -> torch.Tensor:
    """Each right text must beat the wrong ones, by the model alone and when blended with the ranking."""
    logits = model(
        [tokenizer.encode((query, each.text), encode_special_tokens=True) for each in right + wrong]
    )
    alone = WEIGHT * logits
    losses = []
    for scores in (alone, alone + torch.tensor([each.odds for each in right + wrong]) / 2):
        rivals = scores[len(right) :].logsumexp(dim=0)
        losses.append(torch.nn.functional.softplus(rivals - scores[: len(right)]).mean())
    return torch.stack(losses).mean()


def train(questions: Sequence[Ranked]) -> AdaptedReranker:
    torch.manual_seed(0)
    chance = random.Random(0)
    model, tokenizer = published()
    lessons = []
    for _ in range(PASSES):
        due = [
            each for each in questions if each.question.category == "chat" or chance.random() < NOTES_SHARE
        ]
        lessons += [(each.question.text, *each.sample(chance)) for each in chance.sample(due, len(due))]
    lessons = [(query, right, wrong) for query, right, wrong in lessons if right and wrong]
    optimizer = torch.optim.AdamW(model.parameters(), fused=True)
    steps, recent = len(lessons) // QUESTIONS_A_STEP, []
    for step in range(1, steps + 1):
        optimizer.param_groups[0]["lr"] = RATE * min(step / WARM_UP, 1 - step / steps)
        for lesson in lessons[(step - 1) * QUESTIONS_A_STEP : step * QUESTIONS_A_STEP]:
            loss = loss_of(model, tokenizer, *lesson)
            torch.autograd.backward(loss)
            recent.append(loss.item())
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        if step % REPORT_STEPS == 0:
            print(f"Step {step} of {steps}, loss {mean(recent):.3f}", flush=True)
            recent = []
    return model


def published() -> tuple[AdaptedReranker, CompiledTokenizer]:
    weights = safetensors.torch.load_file(huggingface_hub.hf_hub_download(RERANK_MODEL, "model.safetensors"))
    tokenizer = Tokenizer.from_file(huggingface_hub.hf_hub_download(RERANK_MODEL, "tokenizer.json"))
    tokenizer.padding, tokenizer.truncation = None, Truncation(max_length=MOST_TOKENS)
    return AdaptedReranker(weights), tokenizer.compile()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--home", type=Path, help="keep the banks here, so that the next run need not load them"
    )
    parser.add_argument("--out", type=Path, default=ADAPTERS["rerank"].file)
    options = parser.parse_args()
    with TemporaryDirectory() as scratch:
        sets = [*chats(), *corpora.timelines(DATA / "train")]
        questions = asyncio.run(collect((options.home or Path(scratch)) / "data", sets))
    safetensors.torch.save_file(train(questions).adapter(), options.out)


if __name__ == "__main__":
    main()

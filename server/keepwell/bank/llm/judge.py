"""The LLM as a judge of two claims."""

from keepwell.bank.llm.consult import Consultant, Task, record_schema
from keepwell.beliefs.judge import Verdict
from keepwell.beliefs.standing import LLM_JUDGED

MEANINGS = {
    Verdict.SAME: "says the same",
    Verdict.REFINES: "says the same and adds detail",
    Verdict.IMPLIED: "says the same with less detail",
    Verdict.CHANGES: "says that it changed or ended",
    Verdict.REPLACES: "gives another value where only one can hold",
    Verdict.DISPUTES: "conflicts with it, and neither clearly wins",
    Verdict.SEPARATE: "is about something else, is a plan or a guess, or can hold alongside it",
}

COMPARE = Task(
    "Two statements were made, one earlier and one later. Give the verdict that says what the later one "
    "does to the earlier:\n"
    + "\n".join(f"- {verdict}: it {meaning}." for verdict, meaning in MEANINGS.items())
    + "\nRetiring a true statement is the worst error. In doubt, answer disputes or separate.",
    record_schema(verdict={"type": "string", "enum": [verdict.value for verdict in Verdict]}),
    max_tokens=1024,  # room for a model that reasons first
)


async def second_opinion(consultant: Consultant, earlier: str, later: str) -> tuple[Verdict, str]:
    """The verdict, and the reason for it that the history shows."""
    reply = await consultant.ask(COMPARE, {"earlier": earlier, "later": later})
    verdict = Verdict(reply["verdict"])
    return verdict, f"{LLM_JUDGED} a later statement {MEANINGS[verdict]}"

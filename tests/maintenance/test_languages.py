"""Other embedders than the default, and banks in other languages than English."""

from keepwell.maintenance.reembed import change_over
from keepwell.maintenance.runtime import open_services
from keepwell.operations.recall import RecallRequest, recall
from keepwell.settings import Settings
from tests.maintenance.rig import Patient

# Each note, with a question in another language that shares no word with it.
NOTES = {
    "Die Sicherungskopien werden jede Nacht um zwei Uhr erstellt.": "When do the backups run?",
    "Ma sœur est allergique aux cacahuètes.": "Which food makes my sister ill?",
    "El coche está en el taller hasta el viernes.": "Wo ist das Auto?",
    "会议改到了下周二上午。": "When is the meeting?",
    "Собаку нужно кормить два раза в день.": "How often does the dog eat?",
}
OFF_TOPIC = ["Who won the chess championship?", "How do I solve a quadratic equation?", "What is a quasar?"]


async def texts(services, query):
    return [result["text"] for result in (await recall(services, "home", RecallRequest(query=query))).results]


async def test_doctor_gives_the_command_after_which_notes_are_found_from_another_language(spare_url):
    async with open_services(Settings(database_url=spare_url), work=False) as services:
        patient = Patient(services, "home")
        await patient.retain(*NOTES)
        await patient.work()
        finding = await patient.finding("language")
    assert finding.state == "warning"
    assert "keepwell reembed --model multilingual" in finding.fix

    multilingual = Settings(database_url=spare_url, embedding_model="multilingual")
    await change_over(multilingual, lambda done, total: None)
    async with open_services(multilingual, work=False) as services:
        assert (await Patient(services, "home").finding("language")).state == "ok"
        for note, question in NOTES.items():
            assert (await texts(services, question))[:1] == [note]
        assert [await texts(services, question) for question in OFF_TOPIC] == [[], [], []]


async def test_terse_english_full_of_names_and_code_is_still_english(patient):
    await patient.retain(
        "Staging DB: pg16, port 5433.",
        "kubectl rollout restart deploy/api fixed it",
        "Oyelaran-Whyte owns `billing_v2`.",
        "CI on GH Actions, cache in S3",
        "Bumped numpy to 2.4",
    )
    assert (await patient.finding("language")).state == "ok"


async def test_an_embedder_whose_cosines_all_run_high_still_answers_nothing_off_topic(spare_url):
    settings = Settings(database_url=spare_url, embedding_model="intfloat/e5-small-v2")
    async with open_services(settings, work=False) as services:
        patient = Patient(services, "home")
        await patient.retain("The boiler is serviced every autumn.", "Our accountant is Mr Okafor.")
        assert [await texts(services, question) for question in OFF_TOPIC] == [[], [], []]
        assert (await texts(services, "When is the heating checked?"))[:1] == [
            "The boiler is serviced every autumn."
        ]

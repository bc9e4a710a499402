"""The `enrich` command."""

import click

from keepwell.cli.memory import wait_for_jobs
from keepwell.cli.options import bank_option, connected, json_option, say, say_json, with_settings
from keepwell.client.http import bank_path, call
from keepwell.exceptions import Unavailable
from keepwell.settings import Settings
from keepwell.text.plurals import count


@click.command()
@click.option("--no-wait", is_flag=True, help="Queue the work, and leave it to the server.")
@bank_option
@json_option
@with_settings
def enrich(settings: Settings, no_wait: bool, as_json: bool) -> None:
    """Have the LLM read what was stored without it."""
    with connected(settings) as http:
        queued = call(http, "POST", bank_path(settings.bank, "/enrich"))
        if not as_json:
            say(
                f"Queued {count(queued['memories'], 'memory')}, {count(queued['conflicts'], 'conflict')} "
                f"and {count(queued['mental_models'], 'mental model')}."
            )
        if not no_wait:
            wait_for_jobs(http, settings.bank)
        usage = call(http, "GET", bank_path(settings.bank, "/stats"))["llm"]
    if as_json:
        say_json({"queued": queued, "llm": usage})
    if usage["last_error"] and any(queued.values()) and not no_wait:
        raise Unavailable(f"The LLM did not finish. {usage['last_error']}")
    if not (as_json or no_wait):
        say(
            f"Done. This bank has used {usage['today']['input_tokens'] + usage['today']['output_tokens']} tokens today."
        )

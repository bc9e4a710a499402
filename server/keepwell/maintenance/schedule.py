"""Maintaining each bank once in every `maintenance_hours`, however many workers there are."""

import asyncio
import logging
from contextlib import suppress
from datetime import timedelta

from keepwell.beliefs.changes import Cause, update_statuses
from keepwell.exceptions import Conflict, NotFound, Unavailable
from keepwell.maintenance.doctor.examination import examine_bank
from keepwell.maintenance.steps import maintain
from keepwell.services import Services
from keepwell.store import banks, observations, upkeep

logger = logging.getLogger(__name__)

# This is also the wait after a start, so the short-lived server of a single command never runs maintenance.
LOOK_EVERY = timedelta(minutes=1)


async def keep_schedule(services: Services) -> None:
    """Run until cancelled."""
    interval = timedelta(hours=services.settings.maintenance_hours)
    while True:
        try:
            await end_expired(services)
            await asyncio.sleep(min(interval or LOOK_EVERY, LOOK_EVERY).total_seconds())
            if interval:
                await maintain_due(services, interval)
                await recheck_failures(services)
            continue
        except Unavailable as error:
            logger.warning("Maintenance is waiting: %s", error)
        except Exception:
            logger.exception("Maintenance hit a bug")
        await asyncio.sleep(LOOK_EVERY.total_seconds())


async def end_expired(services: Services) -> None:
    """Mark the beliefs whose end date has come."""
    async with services.database.read() as db:
        expired = await observations.past_their_end(db)
    for bank, beliefs in expired.items():
        with suppress(NotFound):
            async with banks.writing(services.database, bank) as writer:
                await update_statuses(services, writer, beliefs, Cause(writer.now))


async def maintain_due(services: Services, interval: timedelta) -> None:
    """What is due follows from the reports, so a run that is killed is made up for by the next worker."""
    async with services.database.sole("scheduled maintenance") as mine:
        if not mine:
            return
        async with services.database.read() as db:
            due = [await banks.get(db, bank) for bank in await upkeep.due(db, interval)]
        for bank in filter(None, due):
            with suppress(Conflict, NotFound):  # somebody is running it by hand, or has deleted the bank
                report = await maintain(services, bank)
                logger.info("Maintained bank %s: %s", bank.name, report.steps)


async def recheck_failures(services: Services) -> None:
    """So that `brief` does not go on warning of what has been mended."""
    async with services.database.read() as db:
        troubled = [await banks.get(db, bank) for bank in await upkeep.with_failures(db)]
    for bank in filter(None, troubled):
        await examine_bank(services.settings, services.database, bank)

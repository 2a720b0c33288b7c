"""When a scheduled job runs."""

from datetime import UTC, datetime
from typing import Self
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError
from pydantic import field_validator, model_validator

from farm.common.schema import Name, Section
from farm.errors import suggest

SHORTHANDS = {"hourly": "0 * * * *", "daily": "0 0 * * *", "weekly": "0 0 * * 0", "monthly": "0 0 1 * *"}


class Recurrence(Section):
    cron: Name | None = None
    timezone: Name = "UTC"
    on_bsp_change: bool = False

    @field_validator("cron")
    @classmethod
    def _five_fields(cls, cron: str) -> str:
        fields = SHORTHANDS.get(cron.strip().lower().removeprefix("@"), cron).split()
        try:
            if len(fields) != 5:
                raise CronSimError("it needs five fields")
            next(CronSim(" ".join(fields), datetime.now(UTC)))
        except (CronSimError, StopIteration) as error:
            problem = str(error).lower() or "it never comes"
            raise ValueError(f"{problem}. Write minute, hour, day, month and weekday, such as '30 2 * * *'") from None
        return " ".join(fields)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        zones = {zone.lower(): zone for zone in available_timezones()}
        if name.lower() not in zones:
            raise ValueError(f"{name!r} is not a time zone. {suggest(name, zones.values())}")
        return zones[name.lower()]

    @model_validator(mode="after")
    def _has_an_occasion(self) -> Self:
        if not (self.cron or self.on_bsp_change):
            raise ValueError("a schedule needs `cron`, `on_bsp_change`, or both")
        return self


def next_time(cron: str | None, timezone: str, after: datetime) -> datetime | None:
    return next(CronSim(cron, after.astimezone(ZoneInfo(timezone))), None) if cron else None

from datetime import UTC, datetime


def parse_time(text: str | None) -> datetime | None:
    """A service's timestamp. No offset means UTC; the years 1 and 9999 are its ways to say "never"."""
    if not text:
        return None
    moment = datetime.fromisoformat(text)
    if moment.year in (1, 9999):
        return None
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def stamp(moment: str | datetime | None) -> str | None:
    """UTC, to the second."""
    parsed = moment.astimezone(UTC) if isinstance(moment, datetime) else parse_time(moment)
    return parsed.isoformat(timespec="seconds").replace("+00:00", "Z") if parsed else None


def seconds_between(start: str | None, end: str | None) -> int | None:
    first, last = parse_time(start), parse_time(end)
    return round((last - first).total_seconds()) if first and last else None

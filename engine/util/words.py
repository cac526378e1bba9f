"""Wording that the command, the reports and the app share."""


def pluralise(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def three_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def fine_percent(share: float) -> str:
    """Little is never shown as none."""
    return f"{share:.1%}" if share >= 0.001 or not share else "under 0.1%"


def byte_size(value: float) -> str:
    for unit, size in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if (scaled := value / size) >= 0.9995:
            return f"{three_digits(scaled)} {unit}"
    return f"{value:.0f} bytes"


def milliseconds(value: float) -> str:
    return f"{three_digits(value)} ms"

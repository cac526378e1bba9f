"""What passes between a probe and its recorder, through a folder."""

import dataclasses
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

VARIABLE = "DGNN_PROBE"
STEP_MARK, LOADER, TGN = "dgnn.step", "data loader", "TGN"
"""As `engine.profile.trace_profile` has them."""


@dataclass(frozen=True)
class Settings:
    folder: str
    project: str
    """The folder in which the recording began."""
    warmup: int
    steps: int | None
    """`None` leaves it to the probe."""

    def to_environment(self) -> dict[str, str]:
        return {VARIABLE: json.dumps(dataclasses.asdict(self))}

    @classmethod
    def from_environment(cls) -> "Settings | None":
        settings = cls(**json.loads(os.environ[VARIABLE])) if VARIABLE in os.environ else None
        return settings if settings and Path(settings.folder).is_dir() else None

    def report_failure(self, error: Exception) -> None:
        with suppress(OSError):
            Path(self.folder, "failure").write_text(f"{type(error).__name__}: {error}", encoding="utf-8")

    def read_failure(self) -> str | None:
        file = Path(self.folder, "failure")
        return file.read_text(encoding="utf-8") if file.exists() else None

    def agree(self, question: str, answer: int) -> int:
        """The answer of the first rank to give one, so that all profile the same steps."""
        own, first = Path(self.folder, f"{question}.{os.getpid()}"), Path(self.folder, question)
        own.write_text(str(answer))
        with suppress(FileExistsError):
            os.link(own, first)
        return int(first.read_text())


@dataclass
class Excerpt:
    """A window that was exported."""

    file: str
    size: int
    marks: int
    """The ends of steps that it holds."""
    is_spare: bool
    """It was taken in case the program never reaches the window proper."""
    samples: list[tuple[int, str, str]]
    """A time, a source line and an activity."""


@dataclass
class Findings:
    """All that one process has recorded so far."""

    pid: int
    began_ns: int
    versions: dict[str, str]
    until_ns: int = 0
    rank: int | None = None
    local_ranks: int = 1
    step_ends_ns: list[int] = field(default_factory=list)
    steps: int = 0
    unprofiled_ms: float | None = None
    excerpt: Excerpt | None = None
    """The best so far."""
    is_complete: bool = False
    """The excerpt is the whole of the window proper."""
    has_ended: bool = False
    met_profiler: bool = False
    """The program ran a profiler of its own."""

    def write(self, folder: str) -> None:
        scratch = Path(folder, f"{self.pid}.part")
        scratch.write_text(json.dumps(self, default=vars), encoding="utf-8")
        scratch.replace(scratch.with_suffix(".complete" if self.is_complete else ".findings"))


def count_complete(folder: str) -> int:
    return len(list(Path(folder).glob("*.complete")))


def read_findings(folder: str) -> list[Findings]:
    found = {}
    for file in [*Path(folder).glob("*.findings"), *Path(folder).glob("*.complete")]:
        fields = json.loads(file.read_text(encoding="utf-8"))
        found[file.stem] = Findings(
            **fields | {"excerpt": fields["excerpt"] and Excerpt(**fields["excerpt"])}
        )
    return list(found.values())

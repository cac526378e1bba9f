"""The chosen graphs, checked and made ready for a job."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from engine.errors import InputError
from engine.graphs.datasets.signals import snapshot_samples
from engine.graphs.load import Graph, load_graph
from engine.graphs.options import GenerateOptions, ReadOptions
from engine.graphs.snapshots import SnapshotSequence
from engine.graphs.static import StaticGraph
from engine.util.options import flags
from workbench.graph_picker.preview import Load, preview_file, read_sample
from workbench.graph_picker.sources import Source, share_options
from workbench.graph_picker.wording import LABELS, READING_BUTTON, in_short, with_fields
from workbench.store.readings import Reading, without_features
from workbench.widgets.fields import check_numbers


@dataclass(frozen=True)
class GraphChoice:
    name: str
    source: str
    """What `dgnn` takes as GRAPH."""
    is_sequence: bool = False
    """Whether it is made of snapshots already."""
    read: Callable[[], Graph | None] = lambda: None
    """Gives the graph itself, where that is quick."""
    make: list[str] | None = None
    """The `dgnn` command that must first make it."""


@dataclass(frozen=True)
class GraphsForm:
    """What the widgets hold. It is checked only after all are drawn, so that an error hides none."""

    sources: list[Source]
    with_features: bool
    load: Load = load_graph
    """As the job will read them."""

    @property
    def reading(self) -> Reading:
        """One command reads all its graphs with the same options."""
        return {option: value for each in self.sources for option, value in self.reading_of(each).items()}

    def reading_of(self, source: Source) -> Reading:
        return source.reading if self.with_features else without_features(source.reading)

    def choices(self) -> list[GraphChoice]:
        if not self.sources:
            raise InputError("Choose at least one graph.")
        self._check_reading()
        for source in self.sources:
            if source.recipe:
                check_numbers(GenerateOptions, source.recipe._asdict())
            elif source.origin == "own":
                self._check_file(source)
        return [self._choice(source) for source in self.sources]

    def sequences(self) -> list[str]:
        """The names of those that are snapshots already, as far as the widgets tell."""
        found = []
        for source in self.sources:
            with suppress(InputError):
                if self._choice(source).is_sequence:
                    found.append(source.name)
        return found

    def unused_options(self) -> set[str]:
        """Those of a run that mean nothing for what these graphs ask to be predicted."""
        unused = {"window", "stride"} if self.sequences() else {"horizon"}
        return unused | ({"pair_history", "eval_negatives", "withhold"} if "label" in self.reading else set())

    def _check_reading(self) -> None:
        reading = self.reading
        check_numbers(ReadOptions, reading)
        try:
            ReadOptions.of(reading)
        except InputError as error:
            raise InputError(with_fields(str(error))) from error
        for source in self.sources:
            takes_none = source.argument in snapshot_samples() or _is_json(source)
            its = ({} if takes_none else share_options([reading])) | self.reading_of(source)
            if option := next((option for option in reading if its.get(option) != reading[option]), None):
                other = next(each for each in self.sources if each.reading.get(option) == reading[option])
                raise InputError(
                    f"{other.name} and {source.name} differ in “{LABELS[option]}”, and a comparison reads "
                    "all its graphs alike. Compare each alone."
                )

    def _check_file(self, source: Source) -> None:
        seen = preview_file(source, self.reading, self.load)
        if seen.error and seen.is_refused:
            raise InputError(in_short(seen.error, source.find_file(), f"Answer under “{READING_BUTTON}”."))
        if self.load is load_graph and isinstance(seen.graph, StaticGraph):
            raise InputError(
                f"{source.name} has no times or snapshots to learn from. Give it signals under "
                f"“{READING_BUTTON}”, or take it to the Kernels page."
            )

    def _choice(self, source: Source) -> GraphChoice:
        name, argument = source.name, source.argument
        if recipe := source.recipe:
            make = ["generate", recipe.kind, *flags({"events": recipe.events, "out": recipe.file})]
            return GraphChoice(name, argument, make=None if recipe.file.is_file() else make)
        if source.origin == "own":
            seen = preview_file(source, self.reading_of(source), self.load)
            graph = seen.graph if seen.whole else None
            is_sequence = isinstance(seen.graph, SnapshotSequence) or (graph is None and _is_json(source))
            is_sequence |= "signals" in self.reading_of(source)
            return GraphChoice(name, argument, is_sequence, lambda: graph)
        if source.public:
            source.find_file()  # Run never downloads
            return GraphChoice(name, argument)
        is_sequence = argument in snapshot_samples()
        return GraphChoice(name, argument, is_sequence, lambda: read_sample(argument, self.reading).graph)


def _is_json(source: Source) -> bool:
    return source.argument.lower().endswith((".json", ".json.gz"))

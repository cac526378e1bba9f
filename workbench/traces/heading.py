"""The top of any page that shows a trace."""

from engine.profile.trace_profile import TraceProfile
from engine.report.trace_words import list_facts
from workbench.store.explanations import Explained
from workbench.store.library import Entry
from workbench.widgets import layout
from workbench.widgets.markup import escape, escape_with_code


def verdict(sentence: str) -> None:
    """Its gist comes before a colon."""
    gist, colon, rest = sentence.partition(": ")
    layout.verdict(f"**{escape(gist)}**{colon}{escape(rest)}")


def provenance(entry: Entry[TraceProfile], shown: Explained) -> None:
    profile = shown.profile
    facts, notes = list_facts(profile, shown.found), map(escape_with_code, shown.found.notes)
    layout.provenance(entry, profile, bool(profile.spans["device"].notna().any()), facts, list(notes))

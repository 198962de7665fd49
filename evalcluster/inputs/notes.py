"""What users should know about a pool: remarks on single runs, merged into notes on them all."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum

from evalcluster.errors import counted

_MOST_SYSTEMS_NAMED = 5


class NoteKind(Enum):
    """What a note is about. The values are saved in stores, so they never change."""

    REPEATED_DOCUMENTS = "repeated_documents"
    REPEATED_QUERIES = "repeated_queries"
    SCATTERED_QUERIES = "scattered_queries"
    RANKS_LISTED_BACKWARDS = "ranks_listed_backwards"
    UNKNOWN_QUERIES = "unknown_queries"
    TIES_AT_CUTOFF = "ties_at_cutoff"
    UNANSWERED_QUERIES = "unanswered_queries"
    RESULTS_ARE_TEXTS = "results_are_texts"
    FILES_ABSENT = "files_absent"


# Each kind's wording, with no full stop at the end. `{}` stands for a remark's `subject`.
SUMMARIES = {
    NoteKind.REPEATED_DOCUMENTS: (
        "Documents listed twice for a query count once, at their best score. Repeats"
    ),
    NoteKind.REPEATED_QUERIES: (
        "A query that is listed twice counts once, with its first results. Repeats"
    ),
    NoteKind.SCATTERED_QUERIES: (
        "Rows of one query that lie apart count as one list. Add a rank if it was asked twice. "
        "Queries"
    ),
    NoteKind.RANKS_LISTED_BACKWARDS: (
        "Three columns of whole numbers are read as ranks, with 1 best, though listed last"
    ),
    NoteKind.UNKNOWN_QUERIES: "Queries that are not in {} are left out",
    NoteKind.TIES_AT_CUTOFF: (
        "Scores are equal across the cut-off, so document ids decided the top {}"
    ),
    NoteKind.UNANSWERED_QUERIES: "Unanswered queries score 0",
    NoteKind.RESULTS_ARE_TEXTS: (
        "Results were given as texts, so each distinct text counts as one document. Recall is the "
        "share of the relevant texts that any system retrieved, and the ideal DCG ranks those "
        "texts. Overlapping chunks count apart, which favours a system that cuts smaller on "
        "recall, nDCG and P@k, but not on RR or Success"
    ),
    NoteKind.FILES_ABSENT: (
        "Input files are absent, so this is the study as the store saw it at its last run"
    ),
}


@dataclass(frozen=True)
class Remark:
    """Something about one system's run. Remarks of one kind and subject make one note."""

    kind: NoteKind
    detail: str  # such as a count, or some ids
    subject: str = ""  # the file or the cut-off that the kind's summary names


@dataclass(frozen=True)
class Note:
    """Something that users should know about a pool. `str()` gives the sentence to show."""

    kind: NoteKind
    summary: str
    details: str = ""  # the systems concerned; may list ids, and an id can be a query's very words

    @classmethod
    def of(cls, kind: NoteKind) -> "Note":
        """Returns a note that concerns no system in particular."""
        return cls(kind, SUMMARIES[kind])

    def __str__(self) -> str:
        return f"{self.summary}: {self.details}." if self.details else f"{self.summary}."

    def without_details(self) -> "Note":
        """Returns the note as a report with no text may show it."""
        return Note(self.kind, self.summary)

    def to_json(self) -> dict[str, str]:
        return {"kind": self.kind.value, "summary": self.summary, "details": self.details}

    @classmethod
    def from_json(cls, record: Mapping[str, str]) -> "Note":
        return cls(NoteKind(record["kind"]), record["summary"], record["details"])


def count_remark(kind: NoteKind, count: int) -> list[Remark]:
    """Returns a remark that says how often something happened, or none if it never did."""
    return [Remark(kind, f"{count:,}")] if count else []


def sentences(notes: Iterable[Note]) -> list[str]:
    """Returns notes in the form that a result holds them in."""
    return [str(note) for note in notes]


def merge_remarks(by_system: Mapping[str, Sequence[Remark]]) -> list[Note]:
    """Returns one note for each kind and subject of remark, however many systems it concerns."""
    groups = defaultdict(list)
    for system, remarks in by_system.items():
        for remark in remarks:
            groups[remark.kind, remark.subject].append(f"{system} ({remark.detail})")
    notes = []
    for (kind, subject), systems in groups.items():
        details = "; ".join(systems[:_MOST_SYSTEMS_NAMED])
        if len(systems) > _MOST_SYSTEMS_NAMED:
            details += f"; and {counted(len(systems) - _MOST_SYSTEMS_NAMED, 'more system')}"
        notes.append(Note(kind, SUMMARIES[kind].format(subject), details))
    return notes

"""The drift history, with what it says of the study today."""

from dataclasses import dataclass

from evalcluster.results.judges import History, PastCheck


@dataclass(frozen=True, kw_only=True)
class Watch(History):
    standing: list[PastCheck]  # the check that counts for each two judges that are still in use

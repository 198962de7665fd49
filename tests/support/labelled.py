"""Studies whose judges are files of labels, so that a test chooses every grade."""

from collections import defaultdict

from tests.support.studies import Folder, write_labels

# Result lists for a `LabelledFolder`, with the grades 2 2 2, then 1 2 0, then 0 0 0.
GOOD = ["d2", "d5", "d8"]
FAIR = ["d1", "d2", "d0"]
BAD = ["d0", "d3", "d6"]


class LabelledFolder(Folder):
    """A study in which document dN has grade N % 3. Change `labels` or `tags`, then `save`."""

    def __init__(self, path, **options):
        self.labels = {}
        self.tags = {}
        super().__init__(path, {"provider": "labels", "path": "qrels"}, **options)
        for query in self.queries:
            self.labels[query] = {document: int(document[1:]) % 3 for document in self.documents}
        self.save()

    def save(self):
        super().save()
        write_labels(self.path / "qrels", self.labels)
        if self.tags:
            self.write_tags(self.tags)
        return self


def with_two_judges(path, ours, theirs, their_rubric="three-level", **options):
    """Returns a study with its own judge, "ours", and another, "theirs".

    `ours` and `theirs` give a grade for a query id and a document id.
    """
    judges = {
        "ours": {"provider": "labels", "path": "ours.qrels", "rubric": "three-level"},
        "theirs": {"provider": "labels", "path": "theirs.qrels", "rubric": their_rubric},
    }
    folder = Folder(path, None, judges=judges, **options)
    folder.settings["judge"] = "ours"
    for name, grade in (("ours", ours), ("theirs", theirs)):
        labels = defaultdict(dict)
        for query, document in sorted(folder.pairs):
            labels[query][document] = grade(query, document)
        write_labels(path / f"{name}.qrels", labels)
    return folder.save()

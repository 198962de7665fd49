"""Cohen's κ and Kendall's τ, against the figures published with the DL21 label sets."""

import re

import numpy as np

from evalcluster import score
from evalcluster.stats import agreement
from tests.support.collections import labels
from tests.support.studies import DATA, needs_data, scores_by_system

# A row of the table: the label set, three other cells, then κ, binary κ and τ.
PUBLISHED_ROW = r"\| (\S+) \| [\d,]+ \| \S+ \| \S+ \| (0\.\d\d) \| (0\.\d\d) \| (0\.\d\d) \|"


def kappa(first, second):
    one_query = np.zeros(len(first), int)
    (confusion,) = agreement.confusions(first, second, one_query, np.unique([first, second]))
    return agreement.kappa(confusion)


def system_scores(label_set):
    """Returns nDCG@10 under that label set, in the order of the systems' names."""
    result = score(DATA / f"dl21/qrels/{label_set}.qrels.gz", DATA / "dl21/runs/*")
    return [value for _, value in sorted(scores_by_system(result).items())]


@needs_data
def test_whole_label_sets_match_the_published_table():
    published = re.findall(PUBLISHED_ROW, (DATA / "dl21/README.md").read_text())
    assert len(published) == 14
    human_labels = labels("dl21", "qrels/human")
    human_scores = system_scores("human")
    for label_set, *expected in published:
        model_labels = labels("dl21", f"qrels/{label_set}")
        shared = [pair for pair in model_labels if pair in human_labels]
        human = np.array([human_labels[pair] for pair in shared])
        model = np.array([model_labels[pair] for pair in shared])
        tau = agreement.tau(np.array([human_scores, system_scores(label_set)]))
        figures = [kappa(human, model), kappa(human >= 2, model >= 2), tau]
        assert [f"{figure:.2f}" for figure in figures] == expected, label_set

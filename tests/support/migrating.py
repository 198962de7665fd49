"""The grades of the study that the tests of `migrate` and `calibrate` start from."""

from tests.simulator import hashed_grade
from tests.support.contests import number_in


def grade_by_number(query, document, top):
    """A `Simulator.grade`: one lower for every five passages, and one lower again at times."""
    grade = top - number_in(document) // 5
    if hashed_grade(query, document, 4) == 0:
        grade -= 1
    return max(0, grade)

"""DyNet 2.0.3. Axis 0 is its batch, so a rank of 6 is 5 dims there."""

from known_bugs import Bug, Library
from steps import greatest

ASSERTION = r"(?s)signal 6.*Eigen"


def has_five_dims(s):
    return max(len(x.shape) for x in (*s.operands, s.y)) == 6


def broadcasts_five_dims(s):
    return has_five_dims(s) and s.operands[0].shape != s.operands[1].shape


BUGS = (
    Bug(
        "logistic of a large number is 0.5 in the vectorised kernel",
        "dynet-sigmoid-62ebefcb",
        ops="sigmoid",
        kinds="value",
        when=lambda s: greatest(s.x) > 9,
    ),
    Bug(
        "Concatenating 5 dims hits an assertion, or copies only a part",
        "dynet-concat-b93764cd",
        ops="concat concatenate_cols",
        kinds="crash value",
        when=has_five_dims,
    ),
    Bug(
        "pick_range of 5 dims hits an assertion",
        "dynet-slice-3ed8cb26",
        ops="slice",
        kinds="crash",
        wording=ASSERTION,
        when=has_five_dims,
    ),
    Bug(
        "Broadcasting over 5 dims hits an assertion",
        "dynet-add-46aa1e97",
        ops="add sub mul div",
        kinds="crash",
        wording=ASSERTION,
        when=broadcasts_five_dims,
    ),
    Bug(
        "Broadcasting over 5 dims leaves elements unwritten",
        "dynet-add-55785536",
        ops="add sub mul",
        kinds="value",
        when=broadcasts_five_dims,
    ),
    Bug(
        "cdiv of 5 dims leaves elements unwritten",
        "dynet-div-c8a22704",
        ops="div",
        kinds="value",
        when=has_five_dims,
    ),
    Bug(
        "Autobatched concatenate_cols does not broadcast a batch of 1",
        "dynet-autobatch-concatenate_cols-b08eac3f",
        ops="concatenate_cols",
        kinds="value",
        only="dynet:autobatch",
        when=lambda s: len({x.shape[0] for x in s.operands}) > 1,
    ),
)
ABSENT = {"floor": "this release has no floor", "ceil": "this release has no ceil"}

LIBRARY = Library(BUGS, ABSENT, cases=25)

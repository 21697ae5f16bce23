"""A maintainer's way from a night's page to a known bug, on an oracle with a planted fault."""

import html
import re
import shlex

from driving import shapefuzz, summary
from planted_numpy import plant

CONFIG = """oracles = ["planted:NUMPY"]
families = ["edge"]
cases = 20
jobs = 1
out = "nightly out"
regressions = "kept"
"""


def test_the_pages_commands_work_as_pasted_and_later_nights_keep_what_they_found(tmp_path):
    def night(status):
        shapefuzz(tmp_path, "nightly --seed 1 --config night.toml", status=status)
        [finding] = summary(tmp_path, "nightly out")["findings"]
        return finding

    plant(tmp_path, ops=("neg",), neg="return a + 1")
    (tmp_path / "night.toml").write_text(CONFIG)
    (tmp_path / "kept").mkdir()
    night(1)
    page = (tmp_path / "nightly out" / "report.html").read_text()
    pasted = [shlex.split(html.unescape(x))[1:] for x in re.findall("<dd>(shapefuzz .*?)<", page)]
    commands = {words[0]: words for words in pasted}
    for name, status in {"replay": 1, "show": 0, "promote": 0, "bisect": 0}.items():
        shapefuzz(tmp_path, "", *commands.pop(name), status=status)
    assert commands == {}
    assert len(list((tmp_path / "kept").iterdir())) == 1
    known = night(0)
    assert (known["status"], known["link"]) == ("known", "")
    assert known["bisection"]
    [oracle] = summary(tmp_path, "nightly out")["oracles"].values()
    assert (list(oracle["judged_by_op"]), oracle["never_judged"]["add"]) == (["neg"], "unsupported")

    plant(tmp_path, start="raise RuntimeError('the library is gone')")
    because = "the night did not get to it"
    unjudged = {"outcome": "unjudged", "hits": 0, "met": None, "unjudged_because": because}
    assert night(125) == known | unjudged

"""What the command line makes of lists and links."""

import pytest

from shapefuzz.fuzz.cli.app import promote, run
from shapefuzz.fuzz.cli.status import Stop


@pytest.mark.parametrize(
    ("words", "name", "value"),
    [
        (["--op", "add,mul", "--op", "neg"], "ops", ("add", "mul", "neg")),
        (["--exclude-op", "add, mul,"], "excluded_ops", ("add", "mul")),
        (["--dtype", "int8,int32"], "dtypes", ("int8", "int32")),
        (["--family", "edge,grad"], "families", ("edge", "grad")),
        (["--oracle", "torch,device=cpu,tvm"], "specs", ("torch,device=cpu", "tvm")),
        (["--kernel", "a.py::f,b.py"], "kernels", ("a.py::f", "b.py")),
        (["--kernel", "x,y.py::f"], "kernels", ("x,y.py::f",)),
        (["--dim", "batch=4,max(1,n)=3"], "dims", {"batch": 4, "max(1,n)": 3}),
    ],
)
def test_a_repeatable_option_takes_commas(tmp_path, monkeypatch, words, name, value):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "x,y.py").touch()
    assert run.make_context("run", words).params[name] == value


@pytest.mark.parametrize("text", ["URL", "#12", "github.com/a/b", "https://", "javascript:go()"])
def test_a_link_must_be_a_url(text):
    with pytest.raises(Stop, match="takes a URL"):
        promote.make_context("promote", ["a", "--link", text])

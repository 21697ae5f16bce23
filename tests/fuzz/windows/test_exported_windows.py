import torch
from torch import nn

from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.fuzz.windows.model import cut_model
from shapefuzz.oracles.judging.checker import Lab
from shapefuzz.oracles.spec import oracle_from
from shapefuzz.reports.model.tally import Tally


class Mixed(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(50, 8)
        self.encoder = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)
        self.stem = nn.Sequential(nn.Conv1d(6, 12, 3), nn.BatchNorm1d(12), nn.ReLU(inplace=True))

    def forward(self, ids):
        x = self.encoder(self.table(ids))
        return self.stem(torch.fft.fft(x).real).topk(2).values.neg()


def test_an_exported_program_is_covered_but_for_what_no_case_can_say(tmp_path):
    torch.manual_seed(0)
    dims = ({0: torch.export.Dim("batch", max=16)},)
    program = torch.export.export(Mixed().eval(), (torch.ones(2, 6).long(),), dynamic_shapes=dims)
    torch.export.save(program, tmp_path / "m.pt2")
    [dim] = map(str, program.range_constraints)
    source = cut_model(tmp_path / "m.pt2", {dim: 3}, 1, 12, frozenset(DEFINITIONS))
    assert {x.shape for x in source.windows[0].case.inputs} == {(3, 6), (50, 8)}
    chains = [[node.op for node in window.case.nodes] for window in source.windows]
    assert any(chain[:3] == ["conv", "batch_norm", "relu"] for chain in chains), chains
    tally, cases = Tally(), [source.draw(i).built().case for i in range(2 * len(source.windows))]
    with Lab() as lab:
        verdicts = lab.checker(oracle_from("torch", None)).check(cases)
    for index, verdict in enumerate(verdicts):
        assert not verdict.failed, verdict
        source.count(tally, "torch", index, verdict)
    coverage = source.outline.coverage(tally, "torch")
    assert [node.op for node, _ in coverage.missed] == ["aten.fft_fft", "aten.real"]
    assert {"embedding", "layer_norm", "relu_", "topk"} < {node.name for node in coverage.covered}

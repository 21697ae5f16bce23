"""Writes the parts of a torch program: the function, its inputs and its gradients."""

from math import prod

from shapefuzz.engine.case import DENSE, Binding, Case, Input, Node
from shapefuzz.engine.infer import infer
from shapefuzz.engine.ops import DEFINITIONS
from shapefuzz.engine.ops.base import Composite
from shapefuzz.engine.ops.tracer import Tracer
from shapefuzz.engine.tensor import Periodic
from shapefuzz.engine.transform import expansion, plain_names
from shapefuzz.oracles.program import Operand, Program, listed, literal, nested
from shapefuzz.oracles.torch_ops import DEVICE, EXPRESSIONS, WITH_GRADIENTS, scalar

LARGEST_BAKED = 64


def is_baked(x: Input) -> bool:
    """Whether `x` is written into the function, where a compiler sees it as a constant."""
    return x.constant and x.layout == DENSE and prod(x.sizes({})) <= LARGEST_BAKED


class TorchWriter:
    """Writes one case into `program`. Cases that share a program have different suffixes."""

    def __init__(self, case: Case, program: Program, device: str, suffix: str = "") -> None:
        self.case, self.program, self.device = case, program, device
        self.function = f"program{suffix}"
        self.names = {name: plain + suffix for name, plain in plain_names(case).items()}
        self.fed = [x for x in case.inputs if not is_baked(x)]
        self.arguments = listed(self.names[x.name] for x in self.fed)
        target = [case.gradients.of] if case.gradients else []
        self.returned = [self.names[name] for name in dict.fromkeys([*case.outputs, *target])]
        self._on_device = "" if device == "cpu" else f", device={device!r}"

    def define(self) -> None:
        case, add = self.case, self.program.add
        operands = {name: Operand(self.names.get(name, ""), *t) for name, t in infer(case).items()}
        add(f"def {self.function}({self.arguments}):")
        for x in filter(is_baked, case.inputs):
            add(f"    {self.names[x.name]} = {self._tensor(x, {}, as_literal=True)}")
        tracer = Tracer(self.names)
        for node in case.nodes:
            self._write(node, node.name, operands, tracer)
        add(f"    return [{listed(self.returned)}]")
        add()
        add()

    def _write(self, node: Node, owner: str, operands: dict[str, Operand], tracer: Tracer) -> None:
        op, args = DEFINITIONS[node.op], [operands[name] for name in node.args]
        variable = self.names.get(node.name, node.name)  # other names are the tracer's own
        if node.name != owner:
            operands[node.name] = Operand(variable, *op.result_type(args, node.attrs))
        if isinstance(op, Composite):
            for part in expansion(node, operands, tracer):
                self._write(part, owner, operands, tracer)
            return
        expression = (WITH_GRADIENTS if self.case.gradients else EXPRESSIONS)[node.op]
        text = expression(*args, **node.attrs).replace(DEVICE, self._on_device)
        self.program.add(f"    {variable} = {text}", owner)

    def make_inputs(self, binding: Binding) -> None:
        wrt = self.case.gradients.wrt if self.case.gradients else ()
        for x in self.fed:
            tensor = self._tensor(x, binding, as_literal=self.program.standalone)
            self.program.add(
                f"    {self.names[x.name]} = {tensor}" + ".requires_grad_()" * (x.name in wrt)
            )
        if any(node.op == "random_bernoulli" for node in self.case.nodes):
            self.program.add(f"    torch.manual_seed({len(self.case.nodes)})")

    def _tensor(self, x: Input, binding: Binding, *, as_literal: bool) -> str:
        shape = x.sizes(binding)
        stored, dtype, cycle = x.layout.stored(shape), x.dtype, x.fill.cycle()
        count = prod(stored)

        def dense(values: list[float], sizes: tuple[int, ...], on_device: str) -> str:
            if not values:
                return f"torch.empty({sizes}, dtype=torch.{dtype}{on_device})"
            if as_literal:
                items = nested([literal(dtype, value) for value in values], sizes)
                return f"torch.tensor({items}, dtype=torch.{dtype}{on_device})"
            made = f"from_bytes({self.program.attach(dtype, values)}, torch.{dtype}, {sizes})"
            return f"{made}.to({self.device!r})" if on_device else made

        if count <= max(len(cycle), LARGEST_BAKED):
            text = dense(Periodic(count, cycle, x.fill.markers).all(), stored, self._on_device)
        else:
            marks = [f"({i}, {scalar(dtype, value)})" for i, value in x.fill.markers if i < count]
            options = f", markers=[{listed(marks)}]" * bool(marks) + self._on_device
            text = f"cycled({dense(list(cycle), (len(cycle),), '')}, {stored}{options})"
        if x.layout.scattered:
            offset = f", offset={x.layout.offset}" * bool(x.layout.offset)
            text = f"laid_out({text}, strides={x.layout.strides(stored)}{offset})"
        return text if stored == shape else f"{text}.expand({shape})"

    def hand_over(self, *, retain_graph: bool = False) -> None:
        """Yields the inputs and results, once the function's values are in their variables."""
        results = [self.names[name] for name in self.case.outputs]
        if wanted := self.case.gradients:
            y = self.names[wanted.of]
            seed = self.names[wanted.cotangent] if wanted.cotangent else f"torch.ones_like({y})"
            wrt = listed(self.names[name] for name in wanted.wrt)
            retained = ", retain_graph=True" * retain_graph
            self.program.add(f"    gradients = torch.autograd.grad({y}, [{wrt}], {seed}{retained})")
            results.append("*gradients")
        self.program.add(f"    yield [{self.arguments}], [{listed(results)}]")

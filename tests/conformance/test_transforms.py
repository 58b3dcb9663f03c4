"""`torch.func`, forward mode and second derivatives: a right result or an error, never a zero."""

import pytest
import torch
from torch import func
from torch.autograd import forward_ad

import gatlab
from support import oracle
from support.oracle import relative_error
from support.problems import Problem
from support.steps import Steps
from support.targets import Target

pytestmark = pytest.mark.filterwarnings("error:There is a performance drop")


def dual(f, x):
    with forward_ad.dual_level():
        return forward_ad.unpack_dual(f(forward_ad.make_dual(x, x.cos()))).tangent


def loss(f):
    return lambda x: f(x).square().sum()


def batch(x):
    return torch.stack([x, x.flip(0), x / 2])


def penalty(f, x):
    x = x.clone().requires_grad_()
    (gradient,) = torch.autograd.grad(loss(f)(x), x, create_graph=True)
    return torch.autograd.grad(gradient.square().sum(), x)[0]


def penalty_under_hooks(f, x):
    with torch.autograd.graph.save_on_cpu():
        return penalty(f, x)


def third_derivative(f, x):
    y = loss(f)(x := x.clone().requires_grad_())
    for _ in range(3):
        (gradient,) = torch.autograd.grad(y, x, create_graph=True)
        y = gradient.square().sum()
    return gradient


def dual_gradient(f, x):
    """Forward mode starts only after the forward pass."""
    y = f(x := x.clone().requires_grad_())
    return dual(lambda upstream: torch.autograd.grad(y, x, upstream)[0], y.detach())


# Each takes a function and a point.
DIFFERENTIATING = {
    "grad": lambda f, x: func.grad(loss(f))(x),
    "vjp": lambda f, x: func.vjp(f, x)[1](f(x).cos())[0],
    "jacrev": lambda f, x: func.jacrev(f)(x),
    "jvp": lambda f, x: func.jvp(f, (x,), (x.cos(),))[1],
    "jacfwd": lambda f, x: func.jacfwd(f)(x),
    "hessian": lambda f, x: func.hessian(loss(f))(x),
    "jacrev of jacrev": lambda f, x: func.jacrev(func.jacrev(loss(f)))(x),
    "vmap of grad": lambda f, x: func.vmap(func.grad(loss(f)))(batch(x)),
    "vmap of jvp": lambda f, x: func.vmap(lambda x: func.jvp(f, (x,), (x.cos(),))[1])(batch(x)),
    "vmap of jacrev": lambda f, x: func.vmap(func.jacrev(f))(batch(x)),
    "vmap of hessian": lambda f, x: func.vmap(func.hessian(loss(f)))(batch(x)),
    "grad of vmap": lambda f, x: func.grad(loss(func.vmap(f)))(batch(x)),
    "forward_ad": dual,
    "forward_ad of vmap": lambda f, x: dual(func.vmap(f), batch(x)),
}
# These differentiate the backward pass, which nothing in the forward pass gives away.
OF_BACKWARD = {
    "gradient penalty": penalty,
    "penalty under hooks": penalty_under_hooks,
    "third derivative": third_derivative,
    "batched hessian": lambda f, x: torch.autograd.functional.hessian(loss(f), x, vectorize=True),
    "dual gradient": dual_gradient,
    "functional.jvp": lambda f, x: torch.autograd.functional.jvp(f, x, x.cos())[1],
    "functional.hessian": lambda f, x: torch.autograd.functional.hessian(loss(f), x),
}


def backward_through_vmap(f, x):
    xs = batch(x).requires_grad_()
    return torch.autograd.grad(loss(func.vmap(f))(xs), xs)[0]


def vmap_of_backward(f, x):
    y = f(x := x.clone().requires_grad_())
    return func.vmap(lambda v: torch.autograd.grad(y, x, v, retain_graph=True)[0])(
        batch(y.detach())
    )


def beside_a_tangent(f, x):
    return dual(lambda scale: f(x) * scale, x.sum())


FUSED = {
    "vmap": lambda f, x: func.vmap(f)(batch(x)),
    "backward through vmap": backward_through_vmap,
    "vmap of backward": vmap_of_backward,
    "batched gradients": lambda f, x: torch.autograd.functional.jacobian(f, x, vectorize=True),
    "functionalize": lambda f, x: func.functionalize(f)(x),
    "constant under grad": lambda f, x: func.grad(lambda scale: loss(f)(x) * scale)(x.sum()),
    "constant under jvp": lambda f, x: func.jvp(lambda s: f(x) * s, (x.sum(),), (x.sum(),))[1],
    "constant in forward mode": beside_a_tangent,
}


class Case:
    """All results as one function of all inputs, so that every derivative is compared."""

    def __init__(self, score, backend, device, graph_inside=False, **options):
        sizes = {"num_src": 4, "num_dst": 3, "num_edges": 7, "heads": 2, "width": 2}
        self.problem = Problem(
            score=score, pair=True, edge_features=True, mask=True, activation="tanh",
            score_order="edges", **sizes, **options,
        )  # fmt: skip
        self.target, self.graph_inside = Target(backend, device), graph_inside
        self.graph, self.mask = self.problem.graph(device), self.problem.factors.to(device)
        self.x = torch.cat([x.flatten() for x in self.problem.inputs.values()])

    def split(self, x):
        inputs = self.problem.inputs
        parts = zip(inputs, x.split([value.numel() for value in inputs.values()]), strict=True)
        return {name: part.view(inputs[name].shape) for name, part in parts}

    def ours(self, x):
        if self.graph_inside:
            self.graph = self.problem.graph(self.target.device)
        results = self.problem.call(self.target, self.graph, self.split(x), self.mask)
        return torch.cat([result.flatten() for result in results])

    def exact(self, x):
        problem = self.problem
        results = oracle.attention(
            problem.score, problem.edge_index, 3, **self.split(x), mask=problem.factors,
            **problem.settings,
        )  # fmt: skip
        return torch.cat([result.flatten() for result in results])

    def check(self, transform):
        expected = transform(self.exact, self.x.double())
        assert expected.norm() > 1e-3
        assert relative_error(transform(self.ours, self.x.to(self.target.device)), expected) < 1e-4


@pytest.mark.parametrize("name", DIFFERENTIATING | OF_BACKWARD | FUSED)
@pytest.mark.parametrize("graph", ["used before", "built inside"])
def test_auto_is_right(auto_target, score, name, graph):
    case = Case(score, "auto", auto_target.device, graph_inside=graph == "built inside")
    case.ours(case.x.to(auto_target.device))
    case.check((DIFFERENTIATING | OF_BACKWARD | FUSED)[name])
    # A graph from inside a transform serves the kernels afterwards.
    case.problem.check(auto_target, case.problem.run(auto_target, case.graph))


@pytest.mark.parametrize("name", DIFFERENTIATING | OF_BACKWARD)
def test_the_deterministic_reference_is_right(auto_target, score, name):
    case = Case(score, "reference", auto_target.device, graph_inside=True, deterministic=True)
    case.check((DIFFERENTIATING | OF_BACKWARD)[name])


@pytest.mark.parametrize("name", DIFFERENTIATING | OF_BACKWARD)
def test_a_named_backend_names_the_cure(native_target, score, name):
    case = Case(score, native_target.backend, native_target.device)
    error = gatlab.BackendError if name in DIFFERENTIATING else RuntimeError
    with pytest.raises(error, match="backend='reference'"):
        case.check((DIFFERENTIATING | OF_BACKWARD)[name])


@pytest.mark.parametrize("name", FUSED)
@pytest.mark.large
def test_a_named_backend_serves_what_needs_no_new_derivative(native_target, score, name):
    case = Case(score, native_target.backend, native_target.device)
    if (native_target.backend, name) == ("emulated", "batched gradients"):
        with pytest.raises(RuntimeError, match="random operations"):  # the order of its additions
            case.check(FUSED[name])
    else:
        case.check(FUSED[name])


@pytest.mark.parametrize("name", ["grad", "jvp", "vmap of grad", "forward_ad"])
@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.slow
def test_a_transform_inside_the_compiler(auto_target, score, name, deterministic):
    case = Case(score, "auto", auto_target.device, deterministic=deterministic)
    torch.compiler.reset()
    compiled = torch.compile(DIFFERENTIATING[name], fullgraph=True, backend="aot_eager")
    case.check(lambda f, x: (compiled if f == case.ours else DIFFERENTIATING[name])(f, x))


@pytest.mark.parametrize("name", ["grad", "jvp"])
def test_16_bits_with_fp32_gradients(auto_target, score, name):
    case = Case(score, "auto", auto_target.device)
    case.x = case.x.bfloat16().float()
    with torch.autocast(auto_target.device, torch.bfloat16):
        actual = DIFFERENTIATING[name](case.ours, case.x.to(auto_target.device))
    assert relative_error(actual, DIFFERENTIATING[name](case.exact, case.x.double())) < 0.02


@pytest.mark.parametrize("name", [*DIFFERENTIATING, "vmap"])
@pytest.mark.parametrize("aggr", ["mean", "max"])
def test_aggregation(auto_target, name, aggr):
    problem = Problem(num_src=4, num_dst=3, num_edges=7, heads=1, width=2)
    graph, x = problem.graph(auto_target.device), problem.inputs["src"]
    transform = (DIFFERENTIATING | FUSED)[name]
    actual = transform(
        lambda x: gatlab.agg_simple(graph, node_features=x.sin(), aggr=aggr), x.to(graph.device)
    )
    expected = transform(
        lambda x: oracle.aggregation(problem.edge_index, 3, x.sin(), None, None, aggr), x.double()
    )
    assert relative_error(actual, expected) < 1e-4


NESTED = {
    "jacfwd of jacfwd": lambda f, x: func.jacfwd(func.jacfwd(loss(f)))(x),
    "jacrev of jacfwd": lambda f, x: func.jacrev(func.jacfwd(loss(f)))(x),
    "functionalize of grad": lambda f, x: func.functionalize(func.grad(loss(f)))(x),
    "compiled grad": lambda f, x: torch.compile(func.grad(loss(f)), backend="aot_eager")(x),
}


@pytest.mark.parametrize("name", DIFFERENTIATING | OF_BACKWARD | FUSED | NESTED)
def test_the_three_steps(auto_target, name):
    """Where the backend is named, the kernels compute every derivative."""
    steps = Steps(num_src=3, num_dst=3, num_edges=6, heads=2, width=2, value_width=1)
    graph, shapes = steps.graph(auto_target.device), [x.shape for x in steps.inputs.values()]

    def of_one_vector(attend):
        def f(x):
            parts = zip(x.split([shape.numel() for shape in shapes]), shapes, strict=True)
            results = attend(*(part.view(shape) for part, shape in parts))
            return torch.cat([result.flatten() for result in results])

        return f

    def exact(key, query, values, bias, gate):
        incoming = (steps.edge_index[1] == torch.arange(3)[:, None]).double()  # [nodes, edges]
        j, i = steps.edge_index
        products = (key[j] * query[i] * gate).sum(-1)
        powers = steps.cap(products, bias).exp()
        weights = powers / (incoming @ powers)[i]
        return products, weights, (incoming @ (weights * values[j, :, 0]))[..., None]

    transform = (DIFFERENTIATING | OF_BACKWARD | FUSED | NESTED)[name]
    backend = auto_target.backend if name not in NESTED or name.startswith("jacrev") else "auto"
    x = torch.cat([x.flatten() for x in steps.inputs.values()])
    ours = of_one_vector(lambda *parts: steps.ours(graph, backend, *parts))
    expected = transform(of_one_vector(exact), x.double())
    assert relative_error(transform(ours, x.to(graph.device)), expected) < 1e-4


def test_second_derivative_with_one_tensor_in_every_role(auto_target):
    problem = Problem(num_src=4, num_dst=4, num_edges=7, heads=1, width=2)
    graph, x = problem.graph(auto_target.device), problem.inputs["src"]
    actual = penalty(lambda x: gatlab.mha_simple(graph, x, x, x), x.to(graph.device))
    expected = penalty(
        lambda x: oracle.attention("simple", problem.edge_index, 4, x, x, x)[0], x.double()
    )
    assert relative_error(actual, expected) < 1e-4


def test_explain_backend_inside_a_transform():
    graph, choices = gatlab.CscGraph.from_edge_index([[0], [1]]), []

    def note(x):
        choices.append(gatlab.explain_backend(gatlab.mha_simple, graph, x, x, x))
        return x.sum()

    func.grad(note)(torch.ones(2, 2))
    assert choices[0].name == "reference" and "torch.func" in choices[0].passed_over["cpu"]

"""`tilework.jax.fuse`, alone and under JAX's transformations."""

import random

import numpy as np
import pytest

jax = pytest.importorskip("jax")
jnp, lax = jax.numpy, jax.lax

from tilework.jax import fuse, report  # noqa: E402


@pytest.fixture(params=["cpu", "cuda"])
def _platform(request):
    try:
        device = jax.devices(request.param)[0]
    except RuntimeError:
        pytest.skip("needs a JAX that sees a GPU")
    with jax.default_device(device), jax.default_matmul_precision("highest"):
        yield


pytestmark = pytest.mark.usefixtures("_platform")


def normal(*shape, dtype=np.float32):
    return jnp.asarray(np.random.default_rng(shape).standard_normal(shape), dtype)


def small(*shape, dtype=np.float32):
    return jnp.asarray(np.random.default_rng(shape).integers(-2, 3, shape), dtype)


def assert_close(found, wanted, tolerance=1e-5):
    assert jax.tree.structure(found) == jax.tree.structure(wanted)
    for ours, theirs in zip(jax.tree.leaves(found), jax.tree.leaves(wanted), strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        theirs64 = np.asarray(theirs, np.float64)
        np.testing.assert_allclose(
            np.asarray(ours, np.float64), theirs64, 0, tolerance * np.abs(theirs64).max()
        )


def lowered(function, *arguments):
    """How many fused calls and how many of XLA's products are left after dead code is gone."""
    text = jax.jit(function).lower(*arguments).as_text()
    return text.count("custom_call @tilework_fused"), text.count("dot_general") + text.count(
        "stablehlo.convolution"
    )


def mlp(parameters, x, activation=jax.nn.gelu):
    return x + activation(x @ parameters["up"] + parameters["bias"]) @ parameters["down"]


PARAMETERS = {"up": (8, 24), "bias": (24,), "down": (24, 8)}


def parameters(*batch, dtype=np.float32):
    return {name: normal(*batch, *shape, dtype=dtype) for name, shape in PARAMETERS.items()}


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
@pytest.mark.parametrize(
    ("name", "activation"),
    [
        ("gelu_tanh", jax.nn.gelu),
        ("gelu", lambda x: jax.nn.gelu(x, approximate=False)),
        ("silu", jax.nn.silu),
        ("max", jax.nn.relu),
    ],
)
def test_an_mlp_is_two_calls(name, activation, dtype):
    arguments = parameters(dtype=dtype), normal(3, 5, 8, dtype=dtype)
    found = report(mlp, *arguments, activation=activation)
    assert found.products[0].call.split("; ")[2].split()[1] == name
    assert not found.left
    result = jax.jit(lambda *given: fuse(mlp)(*given, activation=activation))(*arguments)
    wanted = mlp(*jax.tree.map(jnp.float32, arguments), activation).astype(dtype)
    assert_close(result, wanted, 4 * float(jnp.finfo(dtype).eps))


def loss(function, activation=jax.nn.gelu):
    return lambda *given: jnp.sin(function(*given, activation=activation)).sum()


@pytest.mark.parametrize("activation", [jax.nn.gelu, jax.nn.relu])
def test_gradients_match_and_are_fused(activation):
    arguments = parameters(), normal(5, 8)
    ours = jax.grad(loss(fuse(mlp), activation), (0, 1))
    assert_close(jax.jit(ours)(*arguments), jax.grad(loss(mlp, activation), (0, 1))(*arguments), 1e-4)
    assert lowered(ours, *arguments) == (6, 0)
    assert lowered(jax.grad(loss(fuse(mlp), activation)), *arguments) == (5, 0)


@pytest.mark.parametrize("axes", [(None, 0), (0, None), (0, 1)])
@pytest.mark.full
def test_vmap_matches_inside_and_outside_grad(axes):
    arguments = (
        parameters(*[3] * (axes[0] is not None)),
        normal(*{None: (5, 8), 0: (3, 5, 8), 1: (5, 3, 8)}[axes[1]]),
    )
    for transform in (
        lambda f: jax.vmap(f, axes),
        lambda f: jax.vmap(jax.grad(loss(f)), axes),
        lambda f: jax.grad(lambda *given: jax.vmap(f, axes)(*given).sum()),
    ):
        assert_close(jax.jit(transform(fuse(mlp)))(*arguments), transform(mlp)(*arguments), 1e-4)
    assert lowered(jax.vmap(fuse(mlp), axes), *arguments) == (2, 0)


@pytest.mark.full
def test_second_derivatives_closures_and_integers_pass():
    w, picks = normal(4, 4) / 4, jnp.array([2, 0])

    def outer(transform):
        def function(scale, x):
            y, count = transform(lambda x, picks: (jnp.tanh(x[picks] @ (w * scale)), picks + 1))(x, picks)
            return (y * count[:, None]).sum()

        return jax.grad(lambda scale, x: jax.grad(function)(scale, x) ** 2, (0, 1))(1.5, normal(3, 4))

    assert_close(outer(fuse), outer(lambda f: f), 1e-4)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.full
def test_any_dot_is_a_gemm(seed):
    dice = random.Random(seed)
    for _ in range(8):
        batch, rows, columns, depth = (
            "".join(dice.sample(pool, dice.randint(0, 2))) for pool in ("ab", "mn", "pq", "kl")
        )
        sizes = {letter: dice.randint(1, 4) for letter in "abmnpqkl"}
        a, b, d = (
            "".join(dice.sample(x, len(x)))
            for x in (batch + rows + depth, batch + columns + depth, batch + rows + columns)
        )
        places = [[[x.index(letter) for letter in group] for x in (a, b)] for group in (depth, batch)]
        natural = batch + "".join(letter for letter in a + b if letter in rows + columns)

        order = tuple(natural.index(letter) for letter in d)

        def function(x, y, r, places=places, order=order):
            return jnp.maximum(lax.dot_general(x, y, places).transpose(order) + r, -3)

        arguments = [small(*(sizes[letter] for letter in x)) for x in (a, b, d)]
        assert_close(jax.jit(fuse(function))(*arguments), function(*arguments), 0)
        assert not report(function, *arguments).left, (a, b, d)


def test_an_fp8_layer_with_amax_is_one_call():
    def function(a, b, scale_a, scale_b, scale_d):
        y = (a.astype(jnp.bfloat16) * scale_a) @ (b.astype(jnp.bfloat16) * scale_b).T
        return jnp.clip(y / scale_d, -448, 448).astype(a.dtype), jnp.abs(y).max().astype(jnp.float32)

    factors = (small(*shape, dtype=jnp.float8_e4m3fn) for shape in ((32, 64), (128, 64)))
    arguments = *factors, *jnp.array([2, 0.5, 2**-4], jnp.bfloat16)
    assert_close(jax.jit(fuse(function))(*arguments), function(*arguments), 0)
    found = report(function, *arguments)
    assert "e4m3 by 64×128 e4m3" in str(found)
    assert [name.rstrip("_0123456789") for name in found.left] == ["convert_element_type"]


def test_a_gated_pair_is_one_call():
    def function(x, w):
        gate, value = jnp.split(x @ w, 2, -1)
        return jax.nn.silu(gate) * value

    arguments = normal(5, 8), normal(8, 12)
    assert_close(fuse(function)(*arguments), function(*arguments))
    assert report(function, *arguments).products[0].call.startswith("gemm 1; gated")


def test_a_convolution_in_jaxs_layout_gets_its_epilogue():
    def function(x, w, bias):
        y = lax.conv_general_dilated(x, w, (2, 1), "SAME", None, (1, 2), ("NHWC", "HWIO", "NHWC"), 2)
        return jax.nn.relu(y + bias)

    arguments = small(2, 6, 7, 4), small(3, 2, 2, 6), small(6)
    assert_close(jax.jit(fuse(function))(*arguments), function(*arguments), 0)
    assert lowered(fuse(function), *arguments) == (1, 0)
    gradients = [
        jax.grad(lambda *given, f=f: f(*given).sum(), (0, 1, 2))(*arguments)
        for f in (fuse(function), function)
    ]
    assert_close(*gradients, 0)


@pytest.mark.full
def test_forward_mode_and_hessians_match():
    arguments = parameters(), normal(2, 8)
    for transform in (lambda f: jax.jacfwd(f, 1), lambda f: jax.hessian(loss(f), 1)):
        assert_close(jax.jit(transform(fuse(mlp)))(*arguments), transform(mlp)(*arguments), 1e-4)


def test_an_output_that_is_not_differentiated_spoils_no_gradient():
    def function(bias, x):
        return (x @ x.T + bias).sum(), jnp.linalg.norm(bias)

    gradient, _ = jax.grad(fuse(function), has_aux=True)(jnp.zeros(2), small(2, 3))
    assert gradient.tolist() == [2, 2]


def test_weak_types_and_unmapped_results_are_kept():
    a, b = small(3, 2, 4), small(4, 4)
    assert jax.typeof(fuse(lambda a, b: jnp.where(a @ b > 0, 1.0, 0.0))(a, b)).weak_type
    _, doubled = jax.vmap(fuse(lambda a, b: (a @ b, b * 2)), (0, None), (0, None))(a, b)
    assert_close(doubled, b * 2, 0)


def test_the_bodies_of_loops_and_branches_are_fused():
    def function(layers, x):
        y, _ = lax.scan(lambda y, layer: (jax.checkpoint(mlp)(layer, y) / 8, None), x, layers)
        return lax.cond(y[0, 0] > 0, lambda: jnp.tanh(y @ y.T), lambda: y @ y.T).sum()

    arguments = parameters(3), normal(5, 8)
    assert [product.call is not None for product in report(function, *arguments).products] == [True] * 4
    assert_close(jax.jit(jax.grad(fuse(function)))(*arguments), jax.grad(function)(*arguments), 1e-3)
    assert lowered(jax.grad(fuse(function)), *arguments)[1] == 0


def test_effects_references_and_named_axes_pass():
    seen = []

    def function(x, w):
        total = jax.new_ref(jnp.zeros((2, 4)))
        jax.debug.callback(seen.append, w)
        total[...] += lax.pmean(x @ w + 1, "i")
        return total[...] @ w

    def gradient(f):
        return jax.jit(jax.grad(lambda x, w: jax.vmap(f, (0, None), axis_name="i")(x, w).sum(), 1))

    arguments = small(2, 2, 4), small(4, 4)
    assert_close(gradient(fuse(function))(*arguments), gradient(function)(*arguments), 0)
    jax.effects_barrier()
    assert len(seen) == 2
    assert lowered(gradient(fuse(function)), *arguments)[1] == 0


def test_a_product_on_a_mesh_is_left_with_the_reason():
    mesh = jax.make_mesh((1,), ("i",), (jax.sharding.AxisType.Auto,), devices=list(small(1).devices()))

    def sharded(f):
        return jax.shard_map(jax.grad(f), mesh=mesh, in_specs=(jax.P(), jax.P("i")), out_specs=jax.P())

    def function(w, x):
        return (jnp.sin(x @ w) * x[:, :1]).sum()

    arguments = normal(4, 4), normal(2, 4)
    assert_close(jax.jit(sharded(fuse(function)))(*arguments), jax.jit(sharded(function))(*arguments))
    assert "its types say how it is sharded" in str(report(sharded(function), *arguments))


def test_an_emulated_gpu_runs_the_calls():
    def function(a, b, c):
        return a @ b + c * 2

    arguments = [small(16, 16, dtype=np.float16)] * 3
    assert_close(fuse(function, device="emu:gfx1201")(*arguments), function(*arguments), 0)
    with pytest.raises(ValueError, match="gfx1"):
        fuse(function, device="emu:gfx1")
    with pytest.raises(TypeError, match="it must be a function"):
        fuse(3)

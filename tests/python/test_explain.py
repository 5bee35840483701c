"""Plans, devices and targets as Python sees them."""

import numpy as np
import pytest
from exact import assert_rounded_once, integers, poisoned, product

import tilework as tw


def unallocated(rows, columns):
    return np.broadcast_to(np.float16(1), (rows, columns))


def test_the_cpu_is_always_the_last_device():
    cpu = tw.devices()[-1]
    assert (cpu.name, cpu.has_kernels) == ("cpu", True)
    assert cpu.processors >= 1


def test_targets_hold_their_table_row():
    targets = {target.name: target for target in tw.targets()}
    assert (targets["sm_90a"].family, targets["sm_90a"].wave_size) == ("hopper", 32)


def test_explain_runs_nothing(device):
    out = poisoned(64, 64, device=device)
    plan = tw.explain(tw.gemm, integers(64, 64, device=device), integers(64, 64, device=device), out=out)
    assert plan.target == next(present.target for present in tw.devices() if present.name == device)
    assert plan.kernel in str(plan)
    assert out.isnan().all()
    assert out._version == 0


def test_a_plan_can_be_prepared_after_its_arrays_are_gone(device):
    a, b = integers(72, 40, device=device), integers(40, 56, device=device)
    tw.explain(tw.gemm, a.clone(), b.clone()).prepare()
    assert_rounded_once(tw.gemm(a, b), product(a, b))


def test_explain_allocates_no_result():
    side = 1 << 24
    assert tw.explain(tw.gemm, unallocated(side, 8), unallocated(8, side)).kernel


def test_a_plan_can_be_made_for_an_absent_gpu():
    a = np.empty((1024, 1024), np.float16)
    plan = tw.explain(tw.gemm, a, a.T, activation="gelu", target="sm_90a")
    assert plan.target == "sm_90a"
    assert "wgmma" in plan.instruction
    assert plan.notes
    assert plan.rejected
    assert all(other.reason and other.kernel != plan.kernel for other in plan.rejected)


def test_split_k_asks_for_workspace():
    a = np.empty((200, 4096), np.float16)
    plan = tw.explain(tw.gemm, a, a.T, kernel="split4", target="sm_90a")
    assert "split4" in plan.kernel
    assert plan.workspace >= 200 * 200 * 4


def test_a_rejected_kernel_runs_when_named(device):
    a, b = integers(72, 40, device=device), integers(40, 56, device=device)
    rivals = [other.kernel for other in tw.explain(tw.gemm, a, b).rejected if other.applicable]
    if not rivals:
        pytest.skip("this device has one kernel for the call")
    assert tw.explain(tw.gemm, a, b, kernel=rivals[0]).kernel == rivals[0]
    assert_rounded_once(tw.gemm(a, b, kernel=rivals[0]), product(a, b))


def test_explain_refuses_what_the_call_would():
    with pytest.raises(ValueError, match="a is 2×3 and b is 2×3"):
        tw.explain(tw.gemm, unallocated(2, 3), unallocated(2, 3))
    with pytest.raises(TypeError, match="colour"):
        tw.explain(tw.gemm, unallocated(2, 2), unallocated(2, 2), colour="red")
    with pytest.raises(TypeError, match="must be an operator"):
        tw.explain(np.matmul, unallocated(2, 2), unallocated(2, 2))


@pytest.mark.parametrize(("n", "k"), [(4096, 4096), (768, 3072), (14336, 4096)])
def test_a_sweep_of_m_needs_at_most_16_kernels(n, k):
    """Clusters and the number of splits are arguments. Each way to share K has a kernel that sums, too."""
    a, b = np.empty((8192, k), np.float16), np.empty((n, k), np.float16).T
    kernels = set()
    for m in (*range(1, 256, 8), *range(256, 8193, 32)):
        tile, _, rest = tw.explain(tw.gemm, a[:m], b, target="sm_90a").kernel.partition("_cluster")
        schedule = rest.partition("_")[2]
        kind = schedule.rstrip("0123456789")
        kernels |= {tile} if schedule == "split1" else {(tile, kind), kind}
    assert 4 < len(kernels) <= 16

"""Fused code against torch itself, on numbers that include NaN, infinity and zero."""

import numpy as np
import pytest
import torch
import warp as wp
from torch.nn.functional import pad

from handrail.sim.fusion import rules
from handrail.sim.fusion.fused import Fused
from handrail.sim.fusion.tape import Unrepeatable, whole

WORLDS = 7
DEVICES = ["cpu", pytest.param("cuda:0", marks=pytest.mark.cuda)]
AWKWARD = torch.tensor([torch.nan, torch.inf, -torch.inf, 0.0, 1.0, -1.0, 0.5, 2.5])


def scramble(tensors, seed):
    generator = torch.Generator().manual_seed(seed)
    for tensor in tensors:
        values = 2 * torch.randn(tensor.shape, generator=generator)
        if tensor.is_floating_point():
            odd = AWKWARD[torch.randint(len(AWKWARD), tensor.shape, generator=generator)]
            values = torch.where(torch.rand(tensor.shape, generator=generator) < 0.2, odd, values)
        tensor.copy_(
            values > 0
            if tensor.dtype == torch.bool
            else values.clamp(-3, 2.9)
            if tensor.dtype == torch.int64
            else values
        )


def operands(device):
    shapes = {"a": (WORLDS, 3), "b": (WORLDS, 3), "cube": (WORLDS, 2, 3), "table": (3, 3), "one": ()}
    made = {name: torch.zeros(shape, device=device) for name, shape in shapes.items()}
    kinds = {"flag": torch.bool, "number": torch.int64, "precise": torch.float64}
    return made | {name: torch.zeros(WORLDS, 3, dtype=kind, device=device) for name, kind in kinds.items()}


def within_a_world(a, b, cube, table, one, flag, number, precise):
    changed = a.clone()
    changed[:, 1:].mul_(b[:, :2]).add_(one)
    changed[:, 0] = 3.0
    return [
        *(getattr(a, name)() for name in (*rules.FUNCTIONS, "abs", "neg", "relu", "round", "reciprocal", "isnan")),
        *(getattr(a, name)(b) for name in (*rules.COMPARISONS, "add", "sub", "mul", "div", "atan2", "maximum")),
        *(getattr(cube, name)(dim) for name in rules.FOLDS for dim in (1, -1)),
        *(a**power for power in (*rules.POWERS, 1 / 3)),
        *(a.minimum(b), a.nan_to_num(1, 2, 3), a.sign(), 2 - a, a.add(b, alpha=0.3), a.addcmul(b, a), a % 0.7),
        *(a.clamp(-1, 0.5), a.clamp(min=b), a.clamp(-b, b), a.clamp(max=0), a.clamp_min(0.2), a.isfinite()),
        *(a.tanh().lerp(b.tanh(), table[0].tanh()), a.where(flag, 2.0), a.masked_fill(flag[:, :1], -torch.inf)),
        *(~flag, flag & (a > 0), flag | ~flag.roll(1, 1), flag.logical_or(a), flag * a, flag.sum(1), flag + flag),
        *(number // 2, number % 2, number * 1103515245**2, number / 2, number > 0.5, number.abs(), number & 1),
        *(precise * a, precise.exp(), precise.float(), (9 * a.nan_to_num(0, 0, 0)).long(), a.bool()),
        *(cube.sum((1, 2)), cube.mean(-1, keepdim=True), cube.norm(dim=1), cube.cumsum(1), a.cross(b, -1)),
        *(a @ table, cube @ table.T, cube @ cube.mT, torch.addmm(table[0], a, table), one * table.sum(1) + a),
        *(torch.cat([a, flag, a[:, :0]], 1), torch.stack([a, b], -1), a.repeat(1, 2), table[0].repeat(WORLDS, 1)),
        *(pad(cube, (1, 0, 0, 2), value=4.0), torch.full_like(a, torch.nan), torch.ones_like(flag), changed),
        *(a.gather(1, number % 3), table[number], table[number[:, 0], number[:, 1]], table[:, 1][number]),
        table.index_select(0, number[:, 0] % 3),
        *(number * 2**62 > 0, number * 2**61 * 6 // 2, (number.int() * 2**30).long(), number.maximum(-number)),
        torch.full_like(a, -0.0).atan2(-1 - a.abs()),
    ]


def across_worlds(a, b, cube, table, one, flag, number, precise):
    """Each of these reads, or overwrites, what a kernel has just computed or read for another world."""
    fresh, order = (a + b) * 2 - 1, (number[:, 0] + torch.arange(WORLDS, device=a.device)) % WORLDS
    results = [fresh[order] * 2, fresh - fresh[0], fresh - fresh.sum(0), fresh.roll(1, 0) + a, fresh.T * 2 + 1]
    results += [(fresh * 3 + 1).gather(1, number % 3), fresh.flatten()[1:8] + a[:, 0], fresh.cumsum(0)]
    results += [torch.cat([fresh, a]) * 2 + 1, b[order] + b[0] + 1, fresh.nan_to_num(0, 0, 0).sort(1).values]
    place = order[0] % 3
    results += [table[0].gather(0, place), one.index_select(0, place * 0), one.repeat(()), pad(a, ())]
    results.append(b.unsafe_split(1, 1)[0] * 2)
    with torch.inference_mode():
        results += [cube.type_as(a) * 2, a.T.reshape(-1)]
    b.mul_(2).add_(1).sub_(a)
    one.add_(1).mul_(2).sub_(3)
    cube[:, 0] = cube[:, 1] * one
    cube[:, 1] = b
    torch._foreach_copy_([a, precise], [cube[:, 0] + 1, a])
    return results


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize(("function", "most_stages"), [(within_a_world, 1), (across_worlds, 100)])
def test_results_and_state_equal_torch_s(function, most_stages, device):
    ours, theirs = operands(device), operands(device)
    fused = Fused(lambda: function(**ours), WORLDS, torch.Generator(device))
    assert len(fused) <= most_stages
    for seed in range(30):
        scramble(ours.values(), seed)
        scramble(theirs.values(), seed)
        torch.testing.assert_close(fused(), function(**theirs), equal_nan=True, atol=2e-5, rtol=2e-5)
        torch.testing.assert_close(ours, theirs, equal_nan=True)


def test_every_rule_compiles_for_cuda(tmp_path, monkeypatch):
    kernels, given = [], operands("cpu")
    monkeypatch.setattr("handrail.sim.fusion.fused.BoundKernel", lambda kernel, *_: kernels.append(kernel))
    Fused(lambda: within_a_world(**given), WORLDS, torch.Generator())
    if not wp.get_cuda_supported_archs():
        pytest.skip("this build of Warp has no CUDA compiler")
    wp.compile_aot_module(kernels[0].module, arch=90, module_dir=tmp_path, use_ptx=True)
    assert ".entry" in next(tmp_path.glob("*.ptx")).read_text()


def test_recording_leaves_no_trace_and_a_replay_draws_and_calls_as_python_would():
    def play(fuse):
        generator, state, seen = torch.Generator().manual_seed(1), torch.ones(WORLDS, 2), []
        look = whole(lambda values: seen.append(values.numpy().copy()))

        def work():
            state.mul_(0.5).add_(torch.rand(WORLDS, 2, generator=generator)).sub_(0.25)
            look(2 * state)
            state.add_(torch.empty(WORLDS, 2).uniform_(generator=generator))

        step = Fused(work, WORLDS, generator) if fuse else work
        for _ in range(3):
            step()
        return np.array([*seen, state.numpy()])

    np.testing.assert_allclose(play(fuse=True), play(fuse=False), atol=1e-6)


class Careless:
    def __init__(self):
        self.state, self.square, self.calls = torch.ones(WORLDS), torch.ones(WORLDS, WORLDS), 0

    def branches(self):
        return self.state + 1 if self.state.add_(1).sum() > 0 else self.state

    @torch.inference_mode()
    def branches_unseen(self):
        return self.state + 1 if self.state[0] > 0 else self.state

    def splits(self):
        return self.state.tensor_split(self.state[:1].long())[0] * 2

    def masks(self):
        return self.state[self.state > 0]

    def uses_numpy(self):
        self.state.numpy()

    def counts(self):
        self.calls += 1
        return self.state * self.calls

    def rebinds(self):
        self.state = self.state * 1

    def turns(self):
        self.square = self.square.T
        return self.square * 2


@pytest.mark.parametrize("habit", [name for name in vars(Careless) if not name.startswith("_")])
def test_work_that_a_replay_would_get_wrong_is_refused(habit):
    careless = Careless()
    with pytest.raises(Unrepeatable):
        Fused(getattr(careless, habit), WORLDS, torch.Generator())
    assert (careless.state == 1).all()

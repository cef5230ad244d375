"""Sparse layers, against dense PyTorch and `gradcheck`."""

import gc
import subprocess
import sys
import weakref

import numpy as np
import pytest
from support import long, random_batch

import broadleaf as bl

TOLERANCES = {"float64": 1e-12, "float32": 1e-5, "float16": 1e-3, "bfloat16": 8e-3}


@pytest.fixture
def bt(torch):
    import broadleaf.torch

    torch.manual_seed(0)
    return broadleaf.torch


def places(torch, grid, half_side):
    return torch.from_dlpack(grid.voxel_members()).long(), *(
        torch.from_dlpack(grid.voxels()).long() + torch.tensor(half_side, device=grid.device)
    ).T


def dense(torch, grid, features, half_side, fill=0.0):
    """As (members, channels, x, y, z), from `-half_side` up to that."""
    whole = features.new_full(
        (len(grid), *np.broadcast_to(2 * np.array(half_side), 3), features.shape[1]), fill
    )
    return whole.index_put(places(torch, grid, half_side), features).movedim(-1, 1)


def sparse(torch, grid, whole, half_side):
    return whole.movedim(1, -1)[places(torch, grid, half_side)]


def random(torch, grid, *row, dtype="float64"):
    return (
        torch.randn(grid.counts().voxels, *row, device=grid.device).to(getattr(torch, dtype)).requires_grad_()
    )


def assert_alike(torch, found, expected, inputs, exact_inputs, tolerance):
    """The results, and their gradients."""
    pull = torch.randn_like(found)
    ours, theirs = (
        torch.autograd.grad(found, inputs, pull),
        torch.autograd.grad(expected, exact_inputs, pull.double()),
    )
    for own, other, like in zip([found, *ours], [expected, *theirs], [inputs[0], *inputs], strict=True):
        assert (
            own.dtype == like.dtype and other.norm() > 0 and (own - other).norm() <= tolerance * other.norm()
        )


def doubles(*tensors):
    return [tensor.detach().double().requires_grad_() for tensor in tensors]


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(
    ("channels", "size", "stride"),
    [
        ((3, 5), 3, 1),
        ((32, 32), 3, 1),
        ((24, 136), (1, 3, 5), 1),
        ((72, 64), 2, 2),
        ((8, 128), 3, (2, 1, 3)),
        ((16, 8), (4, 1, 2), 1),
        ((8, 8), 1, 2),
    ],
)
@pytest.mark.parametrize("transposed", [False, True])
def test_convolutions_match_dense_ones(torch, bt, device, dtype, channels, size, stride, transposed):
    grid, kind = random_batch(device), bt.SparseConvTranspose3d if transposed else bt.SparseConv3d
    layer = kind(*channels, size, stride, device=device, dtype=getattr(torch, dtype))
    features, target = random(torch, grid, channels[0], dtype=dtype), layer.output_grid(grid)
    inputs, step, pad = (
        [features, layer.weight, layer.bias],
        np.array(layer.stride),
        [(length - 1) // 2 for length in layer.kernel_size],
    )
    exact, coarse = doubles(*inputs), np.full(3, 9)
    sides = (coarse, coarse * step) if transposed else (coarse * step, coarse)
    convolve = torch.nn.functional.conv_transpose3d if transposed else torch.nn.functional.conv3d
    whole = convolve(dense(torch, grid, exact[0], sides[0]), exact[1], None, layer.stride, pad)
    expected = sparse(torch, target, whole, sides[1]) + exact[2]
    assert_alike(torch, layer(grid, features), expected, inputs, exact, TOLERANCES[dtype])
    if stride != 1:
        reached = convolve(
            dense(torch, grid, torch.ones_like(exact[0][:, :1]), sides[0]),
            torch.ones_like(exact[1][:1, :1]),
            None,
            layer.stride,
            pad,
        )
        assert (reached > 0.5).sum() == target.counts().voxels and sparse(
            torch, target, reached, sides[1]
        ).min() > 0.5
        assert np.allclose(target.transforms[0].voxel_size, [0.5, 1, 2] * (1 / step if transposed else step))


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize(("factor", "size"), [(2, None), ((3, 1, 2), None), (2, 3)])
def test_pooling_matches_dense_pooling(torch, bt, device, dtype, factor, size):
    grid, functional, step = random_batch(device), torch.nn.functional, np.broadcast_to(factor, 3)
    coarse, window = grid.coarsen(factor), (size or step.tolist(), step.tolist())
    features = random(torch, grid, 8 if size else 6, dtype=dtype)

    def mean(exact):
        return functional.avg_pool3d(dense(torch, grid, exact, 9 * step), *window)

    for found, expected in [
        (
            bt.max_pool(grid, features, coarse, size),
            lambda exact: functional.max_pool3d(dense(torch, grid, exact, 9 * step, -np.inf), *window),
        ),
        (bt.avg_pool(grid, features, coarse, size), mean),
        (
            bt.avg_pool(grid, features, coarse, size, active_only=True),
            lambda exact: mean(exact) / mean(torch.ones_like(exact)).clamp(min=1e-9),
        ),
    ]:
        exact = doubles(features)
        assert_alike(
            torch, found, sparse(torch, coarse, expected(*exact), 9), [features], exact, TOLERANCES[dtype]
        )
    features, finer = random(torch, coarse, 5, dtype=dtype), grid.dilate(2)
    exact = doubles(features)
    whole = functional.interpolate(dense(torch, coarse, *exact, 9), scale_factor=step.tolist())
    assert_alike(
        torch,
        bt.upsample(coarse, features, finer),
        sparse(torch, finer, whole, 9 * step),
        [features],
        exact,
        TOLERANCES[dtype],
    )


def test_an_empty_window_has_minus_infinity_and_nan_wins(torch, bt, device):
    grid = bl.Volume.from_points([[0, 0, 0], [0, 0, 1], [0, 1, 0]], device=device)
    target = bl.Volume.from_points([[0, 0, 0], [5, 0, 0]], transform=grid.coarsen(2).transform, device=device)
    pooled = bt.max_pool(grid, torch.tensor([[1, 1], [np.nan, 3], [2, 2]], device=device), target)
    np.testing.assert_array_equal(pooled.cpu(), [[np.nan, 3], [-np.inf, -np.inf]])


@pytest.mark.parametrize("dtype", TOLERANCES)
@pytest.mark.parametrize("mode", ["trilinear", "nearest"])
def test_sampling_matches_grid_sample(torch, bt, device, dtype, mode):
    grid, sizes = (
        random_batch(device),
        torch.tensor([[0.5, 1, 2], [1, 1, 1], [3, 3, 3]], device=device)[:, None],
    )
    points = (15 * (torch.rand(3, 200, 3, device=device, dtype=torch.float64) - 0.5) * sizes).requires_grad_()
    inputs = [random(torch, grid, 2, 4, dtype=dtype), points][: 1 + (mode == "trilinear")]
    exact = doubles(inputs[0], points)
    where = ((exact[1] / sizes + 9) / 8.5 - 1).flip(-1)[:, None, None]
    whole = torch.nn.functional.grid_sample(
        dense(torch, grid, exact[0].flatten(1), 9), where, mode.replace("tri", "bi"), align_corners=True
    )
    expected = whole.flatten(2).movedim(1, 2).reshape(600, 2, 4)
    assert_alike(
        torch,
        bt.sample(grid, list(points), inputs[0], mode),
        expected,
        inputs,
        exact[: len(inputs)],
        TOLERANCES[dtype],
    )


def test_the_quadratic_spline_keeps_sums_and_slopes(torch, bt, device):
    points = torch.rand(50, 3, device=device, dtype=torch.float64).requires_grad_()
    transform = bl.Transform.affine([[0, 0.2, 0], [0.1, 0, 0.05], [0, 0, 0.3]], (1, 2, 3))
    own = bl.Volume.from_points(points, transform=transform)
    grid = own.dilate(1)
    centres = torch.from_dlpack(grid.index_to_world(grid.voxels()))
    found = bt.sample(grid, points, centres, "quadratic")
    assert torch.allclose(found, points) and torch.allclose(
        torch.autograd.grad(found[:, 0].sum(), points)[0], torch.eye(3).to(found)[0]
    )
    middle = bt.splat(grid, centres[grid.index_of(own.voxels())][:1], found.new_ones(1), "quadratic")
    assert middle.max().item() == pytest.approx(0.75**3) and bt.splat(
        grid, points, found.new_ones(50), "quadratic"
    ).sum().item() == pytest.approx(50)
    with pytest.raises(bl.ArgumentError, match="found no voxel"):
        bt.splat(own, points, found, "quadratic")
    assert bt.sample(grid, points * np.nan, centres).isnan().all()


@long
def test_gradcheck(torch, bt, device):
    grid = random_batch(device, side=4, share=0.1)
    coarse, layer = grid.coarsen(2), bt.SparseConv3d(2, 3, 3, device=device, dtype=torch.float64)
    up = bt.SparseConvTranspose3d(2, 1, 2, 2, device=device, dtype=torch.float64)
    points = torch.randn(9, 3, device=device, dtype=torch.float64).requires_grad_()
    features, offsets = random(torch, grid, 2), [0, 4, 5, 9]

    def with_weight(module, *arguments):
        return lambda features, weight: torch.func.functional_call(
            module, {"weight": weight}, (arguments[0], features, *arguments[1:])
        )

    for function, inputs in [
        (with_weight(layer, grid), (features, layer.weight)),
        (with_weight(layer, grid, grid.dilate(1, 6)), (features, layer.weight)),
        (with_weight(up, coarse, grid), (random(torch, coarse, 2), up.weight)),
        (lambda own: bt.max_pool(grid, own, coarse), (features,)),
        (lambda own: bt.avg_pool(grid, own, coarse, active_only=True), (features,)),
        (lambda own: bt.sample(grid, points.detach(), own, offsets=offsets), (features,)),
    ]:
        assert torch.autograd.gradcheck(function, inputs, nondet_tol=1e-12, fast_mode=True)
        assert torch.autograd.gradgradcheck(function, inputs, nondet_tol=1e-12, fast_mode=True)
    for mode in "trilinear", "quadratic":
        assert torch.autograd.gradcheck(
            lambda *own, mode=mode: bt.sample(grid, *own, mode, offsets=offsets),
            (points, features),
            nondet_tol=1e-12,
        )
        splat = lambda *own, mode=mode: bt.splat(grid, *own, mode, offsets=offsets, missing="drop")
        assert torch.autograd.gradcheck(splat, doubles(points, points.sin()), nondet_tol=1e-12)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_autocast_sums_in_single_precision(torch, bt, device, dtype):
    grid, layer = (
        bl.Volume.from_box((0, 0, 0), (47, 47, 47), device=device),
        bt.SparseConv3d(8, 8, 1, device=device),
    )
    with torch.autocast(device[:4], getattr(torch, dtype)):
        found = layer(grid, torch.ones(48**3, 8, device=device))
    found.float().sum().backward()
    assert found.dtype == getattr(
        torch, dtype
    ) and layer.weight.grad.unique().tolist() == layer.bias.grad.unique().tolist() == [48**3]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@long
def test_a_network_compiles_whole_for_new_grids(torch, bt, device, example):
    network = example("sparse_unet").UNet(8).to(device)

    def loss(fine, coarse, coarsest, features, points, offsets):
        return (
            bt.sample(fine, points, network(fine, coarse, coarsest, features), offsets=offsets)
            .square()
            .mean()
        )

    compiled = torch.compile(loss, fullgraph=True, backend="aot_eager" if device == "cpu" else "inductor")
    for seed in range(4):
        fine = random_batch(device, side=8 + 6 * seed)
        arguments = (
            fine,
            fine.coarsen(2),
            fine.coarsen(4),
            random(torch, fine, 1, dtype="float32"),
            torch.randn(9, 3, device=device),
            torch.tensor([0, 4, 4, 9], device=device),
        )
        with torch._dynamo.config.patch(error_on_recompile=seed > 1):
            found = torch.autograd.grad(compiled(*arguments), arguments[3])[0]
        expected = torch.autograd.grad(loss(*arguments), arguments[3])[0]
        assert (found - expected).norm() < 1e-3 * expected.norm()


def test_a_graph_of_pytorch_rebuilds_and_trains(torch, bt, cuda):
    points, layer = torch.rand(3000, 3, device=cuda), bt.SparseConv3d(8, 8, 3, device=cuda)
    fine = bl.Volume.from_points(points, 0.05, max_voxels=9000)
    coarse, values = fine.coarsen(2), torch.randn(3000, 8, device=cuda)
    coarse.reserve(max_voxels=9000)

    def step(fine, coarse):
        features = layer(fine, bt.splat(fine, points, values, "nearest", missing="drop"))
        return torch.autograd.grad(bt.max_pool(fine, features, coarse).square().sum(), layer.weight)[0]

    with torch.cuda.stream(torch.cuda.Stream()):
        step(fine, coarse)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        fine.rebuild(points)
        fine.coarsen(2, out=coarse)
        found = step(fine, coarse)
    for scale in 1, 0.5:
        points.uniform_(0, scale)
        graph.replay()
        fresh = bl.Volume.from_points(points, 0.05)
        assert (found - step(fresh, fresh.coarsen(2))).norm() < 1e-4 * found.norm()


def test_mistakes_say_what_they_are(torch, bt, device):
    grid, layer = (
        bl.Volume.from_points([[0, 0, 0], [0, 0, 1]], rebuildable=True, device=device),
        bt.SparseConv3d(4, 4, 3, device=device),
    )
    exact, features = grid.dilate(0), torch.ones(2, 4, device=device)
    for call, cause in [
        (lambda: layer(exact, features[:1]), "1 rows .* too few: there are 2 voxels"),
        (lambda: layer(exact, features.repeat(2, 1)), "4 rows .* too many"),
        (lambda: layer(grid, features[:1]), "too few"),
        (lambda: layer(exact, features[:, :3]), r"shape \(n, 4\)"),
        (lambda: layer(exact, features.double()), "float64, and the weights"),
        (lambda: layer(exact, features, exact.coarsen(2)), "not that of a stride"),
        (lambda: layer(exact, features, random_batch(device)), "members"),
        (lambda: layer(features, exact), "must be a tensor"),
        (lambda: bt.max_pool(exact.coarsen(2), features[:1], exact), "whole number of times"),
        (lambda: bt.sample(exact, features[:, :3], features, "cubic"), "quadratic"),
        (lambda: bt.sample(exact, features[:, :3], features.long()), "floats"),
        *[
            (
                lambda: bt.sample(exact, features[:, :3], features.cpu()),
                "features are on cpu, but the grid is on cuda",
            )
        ]
        * (device != "cpu"),
    ]:
        with pytest.raises(bl.BroadleafError, match=cause):
            call()
    loss = layer(grid, features).sum()
    grid.rebuild([[0, 0, 0], [9, 9, 9]])
    with pytest.raises(bl.ArgumentError, match="stale: it has been rebuilt"):
        loss.backward()
    assert torch.allclose(
        layer(grid, features), features @ layer.weight[..., 1, 1, 1].T + layer.bias, atol=1e-6
    )
    empty = bl.Volume.from_points([], device=device)
    layer(empty, features[:0]).sum().backward()
    assert not layer.weight.grad.any()


def test_a_view_is_renewed_with_its_batch(torch, bt, device):
    whole = bl.VolumeBatch.from_points([[[0, 0, 0], [1, 0, 0]]], rebuildable=True, device=device)
    view, features = whole[:1][:1], torch.ones(2, 1, device=device, requires_grad=True)
    down, same = (bt.SparseConv3d(1, 1, size, stride, device=device) for size, stride in [(2, 2), (3, 1)])
    assert len(down(view, features)) == 1
    loss, points = same(view, features).sum(), bl.array([[8, 8, 8], [28, 8, 8]], device=device)
    offsets = bl.array([0, 2], device=device)
    with bl.Graph(device) as graph:
        whole.rebuild(points, offsets=offsets)
    with pytest.raises(bl.ArgumentError, match="stale"):
        loss.backward()
    assert len(down(view, features)) == 1
    graph.replay()
    assert torch.equal(down(view, features), down(whole[:1], features)) and len(down(view, features)) == 2


def test_a_view_refuses_the_rows_of_its_batch(torch, bt, device):
    whole = bl.VolumeBatch.from_points([[[0, 0, 0]], [[0, 0, 0], [1, 0, 0]]], rebuildable=True, device=device)
    view, layer = whole[1:], bt.SparseConv3d(1, 1, 1, device=device)
    for rows in (
        3,
        len(bt.splat(whole, [torch.zeros(1, 3, device=device)] * 2, torch.ones(2, 1, device=device))),
    ):
        with pytest.raises(bl.ArgumentError, match="too many: there are 2 voxels"):
            layer(view, torch.ones(rows, 1, device=device))
    assert whole.prune([[0], np.array([0, 1])]).voxels().tolist() == [[1, 0, 0]]
    assert len(layer(whole[:1], torch.ones(1, 1, device=device), view)) == 2
    for call in (
        lambda rows: view.sample([[0.0, 0, 0]], rows, offsets=[0, 1]),
        lambda rows: view.prune(rows > 0),
    ):
        call(np.ones(2))
        with pytest.raises(bl.ArgumentError, match="not for its batch's 3"):
            call(np.ones(3))


@pytest.mark.parametrize("is_compiled", [False, True])
def test_a_replayed_rebuild_before_the_backward_pass_is_an_error(torch, bt, device, is_compiled):
    points = bl.array([[0, 0, 0], [1, 0, 0]], device=device)
    grid = bl.Volume.from_points(points, rebuildable=True)
    coarse, layer = grid.coarsen(2), bt.SparseConv3d(1, 1, 3, device=device)
    with bl.Graph(device) as graph:
        grid.rebuild(points)
    features, where = torch.ones(2, 1, device=device, requires_grad=True), torch.zeros(2, 3, device=device)
    for call in [
        lambda rows: layer(grid, rows),
        lambda rows: bt.max_pool(grid, rows, coarse),
        lambda rows: bt.upsample(coarse, rows[:1], grid),
        lambda rows: bt.sample(grid, where, rows),
        lambda rows: bt.splat(grid, where, rows, missing="drop"),
    ]:
        run = torch.compile(call, fullgraph=True, backend="aot_eager") if is_compiled else call
        run(features).sum().backward()
        loss = run(features).sum()
        graph.replay()
        with pytest.raises(bl.ArgumentError, match="a replay has rebuilt it"):
            loss.backward()


@pytest.mark.parametrize(("size", "stride"), [(3, 3), (4, 4), (5, 4), (2, 2)])
def test_a_window_is_centred_on_a_coarsened_voxel(torch, bt, device, size, stride):
    grid = bl.Volume.from_box((-stride,) * 3, (-1,) * 3, device=device)
    layer = bt.SparseConv3d(1, 1, size, stride, bias=False, device=device)
    torch.nn.init.ones_(layer.weight)
    assert layer(grid, torch.ones(stride**3, 1, device=device), grid.coarsen(stride)).tolist() == [
        [stride**3]
    ]


def test_layers_give_the_same_far_from_the_origin(torch, bt, device):
    points = torch.randint(0, 4096, (300, 3), device=device).double() / 1024
    down, up = (
        kind(3, 3, 3, 2, device=device).double() for kind in (bt.SparseConv3d, bt.SparseConvTranspose3d)
    )

    def run(shift, origin):
        where = (points + shift).requires_grad_()
        grid = bl.Volume.from_points(where, 0.25, origin=(origin,) * 3, nearest_eight=True)
        features, coarse = bt.splat(grid, where, points), down.output_grid(grid)
        features = up(coarse, down(grid, features), grid)
        pooled = grid.coarsen(2)
        found = bt.sample(
            grid, where, bt.upsample(pooled, bt.max_pool(grid, features, pooled), grid), "quadratic"
        )
        return found, *torch.autograd.grad(found.square().sum(), where)

    for shift, origin in (2**22, 0), (-(2**28), 0), (5.4e6, 5.4e6):
        torch.testing.assert_close(run(shift, origin), run(0, 0), rtol=1e-9, atol=1e-9)
    with pytest.raises(bl.ArgumentError, match="out of range"):
        up.output_grid(bl.Volume.from_points([[2**30 + 1, 0, 0]], device=device))


def test_a_cell_grids_volume_is_renewed_with_it(torch, bt, device):
    cells, layer = (
        bl.CellGrid.from_points([[0, 0, 0]], 1.0, device=device),
        bt.SparseConv3d(1, 1, 3, device=device),
    )
    loss = layer(cells.volume, torch.ones(1, 1, device=device)).sum()
    cells.rebuild(np.indices((20, 20, 20)).reshape(3, -1).T)
    with pytest.raises(bl.ArgumentError, match="stale"):
        loss.backward()
    middle = layer(cells.volume, torch.ones(8000, 1, device=device))[
        cells.volume.index_of([[9, 9, 9]]).tolist()
    ]
    assert torch.allclose(middle, layer.weight.sum() + layer.bias, atol=1e-5)


def test_layers_share_a_map_that_goes_with_its_grid(torch, bt):
    grid, layers = random_batch("cpu"), [bt.SparseConv3d(4, 4, 3) for _ in range(2)]
    loss = layers[1](grid, layers[0](grid, random(torch, grid, 4, dtype="float32"))).sum()
    assert len(grid._derived) == 1
    gc.disable()
    try:
        seen = weakref.ref(grid)
        del grid
        loss.backward()
        del loss
        assert seen() is None
    finally:
        gc.enable()


def test_results_index_tensors_and_pytorch_is_not_imported(torch, device):
    grid, features = (
        bl.Volume.from_points([[0, 0, 0], [0, 0, 1]], device=device),
        torch.tensor([[1.0, 2], [3, 4]], device=device),
    )
    indices = grid.index_of([[0, 0, 1], [0, 0, 0]])
    assert features[indices].tolist() == [[3, 4], [1, 2]] and features[indices, 1].tolist() == [4, 2]
    assert torch.cat([indices, grid.voxel_members()]).tolist() == [1, 0, 0, 0]
    subprocess.run(
        [sys.executable, "-c", "import sys, broadleaf; assert 'torch' not in sys.modules"], check=True
    )


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@long
def test_the_unet_learns(torch, bt, device, example):
    shares = list(example("sparse_unet").train(device, steps=70, members=2))
    assert shares[0] < 0.55 and np.mean(shares[-10:]) > 0.8


def test_other_arrays_reach_the_kernels(device):
    grid, rng = random_batch(device), np.random.default_rng(0)
    features, weights = rng.normal(size=(grid.counts().voxels, 3)), rng.normal(size=(5, 3, 3, 3, 3))
    gathered = np.r_[features, [[0] * 3]][grid.neighbors().numpy()]
    for dtype, half, tolerance in (np.float32, None, 1e-5), (np.float16, "float16", 0.02):
        given = [
            bl.array(array.astype(dtype).view("i2" if half else dtype), device=device)
            for array in (features, weights)
        ]
        found = bl.KernelMap(grid).convolve(*given, half=half)
        np.testing.assert_allclose(
            found.numpy().view(dtype), np.einsum("vxyzi,oxyzi->vo", gathered, weights), atol=tolerance * 3
        )
        expected = np.einsum("vxyzi,vo->oxyzi", gathered, found.numpy().view(dtype))
        np.testing.assert_allclose(
            bl.KernelMap(grid).weight_gradient(given[0], found, half=half), expected, atol=tolerance * 100
        )
    points = [rng.normal(size=(count, 3)) for count in (5, 2, 7)]
    features = bl.array(features, device=device)
    np.testing.assert_allclose(
        bl.Sampler(grid, points).sample(features), grid.sample(points, features), atol=1e-14
    )

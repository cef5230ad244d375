"""The operators, with their shapes and their gradients. They name a grid by its serial number, and take the `versions` of
those that a replay can rebuild.

Each gradient is made of the other operators, so it can be differentiated again, but for those by the points.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import pad

from .._learning import Sampler
from ._bridge import Bridge, grid_of, keep_alive, map_of, of_sums


def _padding(channels: int, like: Tensor) -> int:
    """The zeros that make a row a whole number of the tensor cores' 16 bytes."""
    return 0 if like.dtype == torch.float64 else -channels % (16 // int(like.element_size()))


def _padded(rows: Tensor) -> Tensor:
    spare = _padding(rows.shape[1], rows)
    return pad(rows, (0, spare)) if spare else rows


@torch.library.custom_op("broadleaf::note_versions", mutates_args=())
def note_versions(like: Tensor, grids: Sequence[int]) -> Tensor:
    versions = _versions(like, grids)
    Bridge(like, None, *grids).watch(versions, grids, compares=False)
    return versions


@note_versions.register_fake
def _versions(like: Tensor, grids: Sequence[int]) -> Tensor:
    return like.new_empty(len(grids), dtype=torch.int32)


@torch.library.custom_op("broadleaf::convolve", mutates_args=())
def convolve(
    features: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    versions: Tensor | None,
    fine: int,
    coarse: int,
    stride: Sequence[int],
    transposed: bool,
    rows: int,
) -> Tensor:
    """The weight is (coarse channels, fine channels, x, y, z) either way."""
    lent, kernel = (
        Bridge(features, versions, fine, coarse),
        weight.permute(int(transposed), 2, 3, 4, int(not transposed)),
    )
    channels, spare = len(kernel), [_padding(length, features) for length in (kernel.shape[-1], len(kernel))]
    kernel = kernel.to(features.dtype, memory_format=torch.contiguous_format)
    kernel = pad(kernel, (0, spare[0], *[0] * 7, spare[1])) if any(spare) else kernel
    added = None if bias is None else _padded(bias.to(features.dtype)[None])
    out = features.new_empty(rows, len(kernel))
    arrays = lent(_padded(features), "features"), lent(kernel, "weights"), lent(added, "biases")
    map_of(fine, coarse, weight.shape[2:], stride).convolve(
        *arrays, transposed=transposed, out=lent(out, "result"), **lent.options
    )
    return out[:, :channels].clone(memory_format=torch.contiguous_format) if spare[1] else out


@convolve.register_fake
def _(features: Tensor, weight: Tensor, *others: Any) -> Tensor:
    *_, transposed, rows = others
    return features.new_empty(rows, weight.shape[int(transposed)])


@torch.library.custom_op("broadleaf::correlate", mutates_args=())
def correlate(
    at_fine: Tensor,
    at_coarse: Tensor,
    versions: Tensor | None,
    fine: int,
    coarse: int,
    stride: Sequence[int],
    size: Sequence[int],
) -> Tensor:
    lent, first, second = Bridge(at_fine, versions, fine, coarse), _padded(at_fine), _padded(at_coarse)
    out = at_fine.new_empty(second.shape[1], *size, first.shape[1], dtype=of_sums(at_fine.dtype))
    map_of(fine, coarse, size, stride).weight_gradient(
        lent(first, "features"), lent(second, "features"), out=lent(out, "result"), **lent.options
    )
    return (
        out[: at_coarse.shape[1], ..., : at_fine.shape[1]]
        .permute(0, 4, 1, 2, 3)
        .clone(memory_format=torch.contiguous_format)
    )


@correlate.register_fake
def _(at_fine: Tensor, at_coarse: Tensor, *others: Any) -> Tensor:
    return at_fine.new_empty(at_coarse.shape[1], at_fine.shape[1], *others[-1], dtype=of_sums(at_fine.dtype))


def _keep_convolution(ctx: Any, inputs: Any, output: Any) -> None:
    features, weight, bias, versions, *ctx.map, ctx.transposed, _ = inputs
    ctx.bias_dtype = None if bias is None else bias.dtype
    ctx.save_for_backward(features, weight, versions)
    keep_alive(ctx, *ctx.map[:2])


def _convolve_back(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
    (features, weight, versions), needs, found = ctx.saved_tensors, ctx.needs_input_grad, [None] * 9
    gradient = gradient.contiguous()
    if needs[0]:
        found[0] = convolve(gradient, weight, None, versions, *ctx.map, not ctx.transposed, features.shape[0])
    if needs[1]:
        ends = (gradient, features) if ctx.transposed else (features, gradient)
        found[1] = correlate(*ends, versions, *ctx.map, list(weight.shape[2:])).to(weight.dtype)
    if ctx.bias_dtype is not None and needs[2]:
        found[2] = gradient.sum(0, dtype=of_sums(gradient.dtype)).to(ctx.bias_dtype)
    return tuple(found)


def _keep_correlation(ctx: Any, inputs: Any, output: Any) -> None:
    ctx.map = inputs[3:6]
    ctx.save_for_backward(*inputs[:3])
    keep_alive(ctx, *ctx.map[:2])


def _correlate_back(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
    at_fine, at_coarse, versions = ctx.saved_tensors
    to_fine = convolve(at_coarse, gradient, None, versions, *ctx.map, True, at_fine.shape[0])
    return (
        to_fine,
        convolve(at_fine, gradient, None, versions, *ctx.map, False, at_coarse.shape[0]),
        *[None] * 5,
    )


convolve.register_autograd(_convolve_back, setup_context=_keep_convolution)
correlate.register_autograd(_correlate_back, setup_context=_keep_correlation)


@torch.library.custom_op("broadleaf::pool", mutates_args=())
def pool(
    features: Tensor,
    versions: Tensor | None,
    fine: int,
    coarse: int,
    size: Sequence[int],
    mode: str,
    rows: int,
) -> tuple[Tensor, Tensor]:
    """The result, and the winners, of which only a maximum has any."""
    lent, (out, winners) = Bridge(features, versions, fine, coarse), _pooled(features, mode, rows)
    chosen = lent(winners, "winners") if mode == "max" else None
    map_of(fine, coarse, size, ()).pool(
        lent(features, "features"), mode, winners=chosen, out=lent(out, "result"), **lent.options
    )
    return out, winners


@pool.register_fake
def _pooled(features: Tensor, *others: Any) -> tuple[Tensor, Tensor]:
    *_, mode, rows = others
    row = features.shape[1:]
    return features.new_empty(rows, *row), features.new_empty(
        rows if mode == "max" else 0, *row, dtype=torch.int32
    )


@torch.library.custom_op("broadleaf::unpool", mutates_args=())
def unpool(
    features: Tensor,
    winners: Tensor | None,
    versions: Tensor | None,
    fine: int,
    coarse: int,
    size: Sequence[int],
    mode: str,
    rows: int,
) -> Tensor:
    """The transpose of `pool`."""
    lent, window = Bridge(features, versions, fine, coarse), map_of(fine, coarse, size, ())
    if mode == "mean":
        features = features / (window.size[0] * window.size[1] * window.size[2])
    if mode == "mean of active":
        counts = pool(
            features.new_ones(rows, dtype=of_sums(features.dtype)),
            None,
            fine,
            coarse,
            size,
            "sum",
            len(features),
        )[0]
        features = (features / counts.clamp(min=1).reshape(-1, *[1] * (features.ndim - 1))).to(features.dtype)
    out = features.new_empty(rows, *features.shape[1:])
    window.upsample(
        lent(features, "features"), winners=lent(winners, "winners"), out=lent(out, "result"), **lent.options
    )
    return out


@unpool.register_fake
def _(features: Tensor, *others: Any) -> Tensor:
    return features.new_empty(others[-1], *features.shape[1:])


def _keep_pooling(ctx: Any, inputs: Any, output: Any) -> None:
    is_forward = isinstance(output, tuple)
    ctx.window, ctx.rows = inputs[-5:-1], inputs[0].shape[0]
    ctx.save_for_backward((output if is_forward else inputs)[1] if inputs[-2] == "max" else None, inputs[-6])
    keep_alive(ctx, *ctx.window[:2])


def _pool_back(ctx: Any, gradient: Tensor, _: Any) -> tuple[Any, ...]:
    return unpool(gradient, *ctx.saved_tensors, *ctx.window, ctx.rows), *[None] * 6


def _unpool_back(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
    winners, versions = ctx.saved_tensors
    if winners is None:
        return pool(gradient, versions, *ctx.window, ctx.rows)[0], *[None] * 7
    return gradient.gather(0, winners.clamp(min=0).long()) * (winners >= 0), *[None] * 7


pool.register_autograd(_pool_back, setup_context=_keep_pooling)
unpool.register_autograd(_unpool_back, setup_context=_keep_pooling)


def _sampler(
    rows: Tensor, points: Tensor, offsets: Tensor | None, versions: Tensor | None, grid: int, mode: str
) -> tuple[Bridge, Sampler]:
    lent = Bridge(rows, versions, grid)
    return lent, Sampler(grid_of(grid), lent(points, "points"), mode, offsets=lent(offsets, "offsets"))


@torch.library.custom_op("broadleaf::sample", mutates_args=())
def sample(
    features: Tensor, points: Tensor, offsets: Tensor | None, versions: Tensor | None, grid: int, mode: str
) -> Tensor:
    (lent, sampler), out = (
        _sampler(features, points, offsets, versions, grid, mode),
        _samples(features, points),
    )
    sampler.sample(lent(features, "features"), out=lent(out, "result"), **lent.options)
    return out


@sample.register_fake
def _samples(features: Tensor, points: Tensor, *_: Any) -> Tensor:
    return features.new_empty(points.shape[0], *features.shape[1:])


@torch.library.custom_op("broadleaf::splat", mutates_args=())
def splat(
    values: Tensor,
    points: Tensor,
    offsets: Tensor | None,
    versions: Tensor | None,
    grid: int,
    mode: str,
    drops: bool,
    rows: int,
) -> Tensor:
    lent, sampler = _sampler(values, points, offsets, versions, grid, mode)
    out = values.new_empty(rows, *values.shape[1:], dtype=of_sums(values.dtype))
    sampler.splat(
        lent(values, "values"), missing="drop" if drops else None, out=lent(out, "result"), **lent.options
    )
    return out.to(values.dtype)


@splat.register_fake
def _(values: Tensor, *others: Any) -> Tensor:
    return values.new_empty(others[-1], *values.shape[1:])


@torch.library.custom_op("broadleaf::point_gradients", mutates_args=())
def point_gradients(
    features: Tensor,
    values: Tensor,
    points: Tensor,
    offsets: Tensor | None,
    versions: Tensor | None,
    grid: int,
    mode: str,
) -> Tensor:
    lent, sampler = _sampler(features, points, offsets, versions, grid, mode)
    out = points.new_empty(points.shape, dtype=of_sums(features.dtype))
    sampler.point_gradients(
        lent(features, "features"), lent(values, "values"), out=lent(out, "result"), **lent.options
    )
    return out.to(points.dtype)


@point_gradients.register_fake
def _(features: Tensor, values: Tensor, points: Tensor, *_: Any) -> Tensor:
    return points.new_empty(points.shape)


def _keep_points(ctx: Any, inputs: Any, output: Any) -> None:
    rows, points, offsets, versions, *ctx.basis = inputs[:6]
    ctx.rows = rows.shape[0]
    ctx.save_for_backward(rows if points.requires_grad else None, points, offsets, versions)
    keep_alive(ctx, ctx.basis[0])


def _sample_back(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
    (features, *where), needs = ctx.saved_tensors, ctx.needs_input_grad
    to_features = splat(gradient, *where, *ctx.basis, True, ctx.rows) if needs[0] else None
    return (
        to_features,
        point_gradients(features, gradient, *where, *ctx.basis) if needs[1] else None,
        *[None] * 4,
    )


def _splat_back(ctx: Any, gradient: Tensor) -> tuple[Any, ...]:
    (values, *where), needs = ctx.saved_tensors, ctx.needs_input_grad
    to_values = sample(gradient, *where, *ctx.basis) if needs[0] else None
    return to_values, point_gradients(gradient, values, *where, *ctx.basis) if needs[1] else None, *[None] * 6


sample.register_autograd(_sample_back, setup_context=_keep_points)
splat.register_autograd(_splat_back, setup_context=_keep_points)

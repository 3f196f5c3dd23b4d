"""What a replay does to PyTorch's functions: rounding, a router's choice, and the tables that Faultline holds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

PRODUCTS = {"linear": 0, "addmm": 1}
# A runtime that fuses nothing rounds the result of each of these. What a model computes in F32 on purpose, such as
# a sum of squares, a running sum or an angle, is none of them.
ROUNDED = {
    *PRODUCTS,
    *("embedding", "matmul", "bmm", "baddbmm", "einsum", "conv1d", "layer_norm", "softmax", "mul", "add"),
    *("silu", "gelu", "sigmoid", "tanh", "softplus"),
}
FEWEST_TO_SPREAD = 8
SHORTEST_BLOCK = 32
# In shares of rounding: how far the ratio of two of a router's scores may be from its exact value.
THRESHOLD_MARGIN = 24


def standardized(scores: Any) -> Any:
    """A router's scores in their order, spread as logits are. A score that is masked out is just the lowest."""
    if (scores > 0).all():
        return scores.log()
    is_open = scores.abs() < 1e30
    # A few scores may all be near each other, and are then no measure of how far apart they can be.
    spread = float(scores[is_open].std()) if scores.shape[-1] >= FEWEST_TO_SPREAD else 1
    logits = scores / min(1, spread or 1)
    return torch.where(is_open, logits, logits[is_open].min() - 1)


class Intercept(TorchFunctionMode):  # type: ignore[misc]
    """`table(name, function, value)` stands in for a lookup in a table or a product with it.

    `choose(scores, count)` gives the experts that each token takes, as a mask, or None for the router's own.
    """

    def __init__(self, tables: dict[int, str], table: Callable[..., Any], choose: Callable[[Any, int], Any]) -> None:
        super().__init__()
        self._tables, self._table, self._choose = tables, table, choose
        self.is_active = False
        self.in_f16 = False
        self.share = self.product_share = 0.0
        self.eight_bit_block = 0
        self.random = torch.Generator()
        # That of the scores from which a router took the largest.
        self._scores_shape: Any = None

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        name = (
            getattr(function, "__name__", "").strip("_").removeprefix("r" if function is torch.Tensor.__rmul__ else "")
        )
        if name == "topk" and self.is_active:
            return self._topk(function, *args, **kwargs)
        if name == "max" and self.is_active and "dim" in kwargs and args[0].ndim == 2 and args[0].is_floating_point():
            return self._largest(*args, **kwargs)
        if name == "gt" and self.is_active and self.share and args[0].shape == self._scores_shape:
            return self._past_threshold(*args)
        if name in PRODUCTS and self.is_active and self.product_share:
            at = PRODUCTS[name]
            args = (*args[:at], self._blurred(self._in_eight_bits(args[at])), *args[at + 1 :])
        if name in ("linear", "embedding") and len(args) > 1 and id(args[1]) in self._tables:
            result = self._table(self._tables[id(args[1])], name, args[0])
            bias = args[2] if name == "linear" and len(args) > 2 else None
            result = result if bias is None else result + bias
        else:
            result = function(*args, **kwargs)
        if not (self.is_active and name in ROUNDED and isinstance(result, torch.Tensor) and result.is_floating_point()):
            return result
        is_in_place = any(result is arg for arg in args)
        rounded = self._rounded(self._blurred(result) if name == "embedding" and self.product_share else result)
        return result.copy_(rounded) if is_in_place and rounded is not result else rounded

    def _signs(self, like: Any) -> Any:
        """Their mean square is 1."""
        return (torch.rand(like.shape, generator=self.random) * 2 - 1) * 3**0.5

    def _blurred(self, rows: Any) -> Any:
        """Noise in a matrix moves a product as much as the same share of noise in its input does."""
        return rows + self._signs(rows) * self.product_share * rows.square().mean(-1, keepdim=True).sqrt()

    def _in_eight_bits(self, rows: Any) -> Any:
        """One large value makes the steps of its whole block coarse, and trained models have many such."""
        length = self.eight_bit_block if rows.shape[-1] % (self.eight_bit_block or 1) == 0 else SHORTEST_BLOCK
        if not length or rows.shape[-1] % length:
            return rows
        blocks = rows.unflatten(-1, (-1, length))
        steps = (blocks.abs().amax(-1, keepdim=True) / 127).clamp(min=1e-30)
        return ((blocks / steps).round() * steps).flatten(-2)

    def _rounded(self, values: Any) -> Any:
        # A mask's lowest number stays as it is.
        is_plain = values.abs() < 1e30 if self.share or self.in_f16 else None
        if self.share:
            values = torch.where(is_plain, values * (1 + self._signs(values) * self.share), values)
        return torch.where(is_plain, values.half().to(values.dtype), values) if self.in_f16 else values

    def _topk(self, function: Any, scores: Any, k: int, dim: int = -1, largest: bool = True, **options: Any) -> Any:
        is_choice = largest and scores.is_floating_point() and dim in (-1, scores.ndim - 1) and k < scores.shape[-1]
        mask = self._choose(scores, k) if is_choice else None
        if mask is None:
            return function(scores, k, dim, largest, **options)
        merits = torch.where(mask.reshape(scores.shape) != 0, scores.clamp(min=-1e30), -torch.inf)
        indices = function(merits, k, dim, largest, **options).indices
        return torch.return_types.topk((scores.gather(-1, indices), indices))

    def _largest(self, scores: Any, dim: int, keepdim: bool = False) -> Any:
        """Some routers take their experts one at a time."""
        self._scores_shape = scores.shape
        best = self._topk(torch.topk, scores, 1, dim)
        return torch.return_types.max(tuple(part if keepdim else part.squeeze(dim) for part in best))

    def _past_threshold(self, gaps: Any, threshold: float) -> Any:
        """Such a router may also weigh only the experts within some gap of the best, which is a tie of its own kind.

        Nothing settles it, so under noise it falls the other way, and raises no alarm in that row.
        """
        is_near = (gaps != 0) & ((gaps - threshold).abs() < THRESHOLD_MARGIN * self.share)
        return (gaps > threshold) ^ is_near

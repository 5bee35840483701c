"""The backward pass of a product. Its own products are tilework's, and all of it is differentiable again."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from tilework._packed import Packed
from tilework.torch_ops._broadcast import Cut, Spread, scale_blocks, summed_to
from tilework.torch_ops._derivatives import ACTIVATIONS, through_activation
from tilework.torch_ops._formula import Formula
from tilework.torch_ops._gemm.product import NEUTRAL_NUMBERS, REAL_TYPES, TENSOR_FIELDS, Product, as_factor

#: Runs a product, and stores the activation's argument if asked.
Operator = Callable[[Product, bool], tuple[Tensor, Tensor]]


def gradients(
    product: Product,
    preactivation: Tensor | None,
    needs: Sequence[bool],
    operator: Operator,
    of_result: Tensor | None,
    of_preactivation: Tensor | None,
) -> list[Tensor | None]:
    """`needs` and the list returned follow `product.tensors()`."""
    # No field's name starts as these do.
    keys = [*TENSOR_FIELDS, *(f"operand {name}" for name in product.names.split()[: len(product.operands)])]
    backward = _Backward(product, operator, {key for key, needed in zip(keys, needs, strict=True) if needed})
    if of_result is None and of_preactivation is not None:
        # Only a second derivative comes through the preactivation.
        columns = of_preactivation[..., ::2] if product.gated else of_preactivation
        of_result = torch.zeros_like(columns)
    if of_result is not None:
        backward.run(of_result, preactivation, of_preactivation)
    return [backward.results.get(key) for key in keys]


def _unpack(packed: Packed[Tensor], dtype: torch.dtype) -> Tensor:
    codes = torch.stack([packed.bytes & 15, packed.bytes >> 4], dim=packed.axis + 1)
    codes = codes.flatten(packed.axis, packed.axis + 1).narrow(packed.axis, 0, packed.length)
    # No table of values is copied to the device, which a captured graph would not allow.
    sign, magnitude = (codes >> 3).to(dtype), (codes & 7).to(dtype)
    if packed.dtype == "i4":
        return magnitude - 8 * sign
    # e2m1 steps by 0.5 up to code 4, by 1 up to code 6, and then by 2.
    return (1 - 2 * sign) * (magnitude / 2 + (magnitude - 4).relu() / 2 + (magnitude - 6).relu())


class _Backward:
    def __init__(self, product: Product, operator: Operator, wanted: set[str]) -> None:
        self.results: dict[str, Tensor] = {}
        self._product = product
        self._operator = operator
        self._wanted = wanted
        self._real = product.epilogue_dtype()
        self._alpha, self._beta, self._scale_a, self._scale_b, self._scale_d = product.numbers[:5]
        candidates = (product.a.dtype, product.b.dtype, product.result_dtype(), torch.bfloat16)
        #: That of the backward products' factors.
        self._dtype = next(dtype for dtype in candidates if dtype in REAL_TYPES)
        #: The axis that groups cut in the matrices that they share.
        self._cuts: dict[str, Cut] = {}
        if product.offsets is not None:
            axes = {(2, 3): {"a": -2, "d": -2}, (3, 2): {"b": -1, "d": -1}, (2, 2): {"a": -1, "b": -2}}
            for name, axis in axes[product.a.ndim, product.b.ndim].items():
                self._cuts[name] = Cut(product.offsets, axis)

    def run(self, gradient: Tensor, preactivation: Tensor | None, of_preactivation: Tensor | None) -> None:
        gradient = self._through_scale_d(self._as_real(gradient))
        if self._product.epilogue is None:
            of_product: Tensor | None = self._through_shorthands(gradient, preactivation, of_preactivation)
        else:
            of_product = self._through_epilogue(
                self._product.epilogue, gradient, preactivation, of_preactivation
            )
        if of_product is not None and self._wants_factors():
            self._through_factors(of_product.to(self._dtype))

    def _wants_factors(self) -> bool:
        return not self._wanted.isdisjoint(("a", "b", "scale_a", "scale_b"))

    def _as_real(self, tensor: Tensor) -> Tensor:
        return tensor if tensor.dtype in REAL_TYPES else tensor.to(self._real)

    def _recompute(self, product: Product, alpha: float, beta: float) -> Tensor:
        """Part of the forward pass, without `scale_d` and unrounded."""
        numbers = [alpha, beta, self._scale_a, self._scale_b, 1.0]
        numbers += product.numbers[len(numbers) :] if product.epilogue is not None else []
        part = product._replace(scale_d=None, out_dtype=self._real, numbers=numbers, kernel=None)
        return self._operator(part, False)[0]

    def _spread(self, operand: Tensor, target: Sequence[int], by_group: bool = False) -> Spread:
        view = self._as_real(operand)
        return Spread(operand, view.unsqueeze(1) if by_group else view, target, self._cuts.get("d"))

    def _has_row_per_group(self, tensor: Tensor, extent: int, is_cut: bool) -> bool:
        offsets = self._product.offsets
        return offsets is not None and not is_cut and tuple(tensor.shape) == (offsets.shape[0], extent)

    def _through_scale_d(self, gradient: Tensor) -> Tensor:
        if self._product.scale_d is None:
            return gradient if self._scale_d == 1 else gradient * self._scale_d
        scale = self._spread(self._product.scale_d, gradient.shape)
        if "scale_d" in self._wanted:
            unscaled = self._recompute(self._product, self._alpha, self._beta)
            self.results["scale_d"] = scale.collect(gradient * unscaled)
        return gradient * scale.values

    def _through_shorthands(self, gradient: Tensor, z: Tensor | None, of_z: Tensor | None) -> Tensor:
        """Returns the gradient of the activation's argument. The backward products apply alpha."""
        product, activation = self._product, self._product.activation
        if product.gated or activation is not None:
            if z is None:
                z = self._recompute(product._replace(activation=None, gated=False), self._alpha, self._beta)
            if product.gated:
                gate, value = z.chunk(2, dim=-1)
                of_gate = gradient * value
                if activation is not None:
                    of_gate = through_activation(activation, of_gate, gate)
                    gate = ACTIVATIONS[activation].value(gate)
                gradient = torch.cat([of_gate, gradient * gate], dim=-1)
            elif activation is not None:
                gradient = through_activation(activation, gradient, z)
        if of_z is not None:
            gradient = gradient + of_z
        if product.c is not None and "c" in self._wanted and self._beta != 0:
            of_c = self._spread(product.c, gradient.shape).collect(gradient)
            self.results["c"] = of_c if self._beta == 1 else of_c * self._beta
        if product.bias is not None and "bias" in self._wanted:
            by_group = gradient.ndim > 1 and self._has_row_per_group(
                product.bias, gradient.shape[-1], is_cut=product.a.ndim == 3
            )
            self.results["bias"] = self._spread(product.bias, gradient.shape, by_group).collect(gradient)
        return gradient

    def _through_epilogue(
        self, text: str, gradient: Tensor, preactivation: Tensor | None, of_preactivation: Tensor | None
    ) -> Tensor | None:
        operands = self._product.named_operands()
        spreads = {
            name: self._spread(x, gradient.shape) for name, x in operands.items() if isinstance(x, Tensor)
        }
        accumulator: list[Tensor] = []

        def leaf(name: str) -> Tensor:
            if name in spreads:
                return spreads[name].values
            if name != "acc":
                return gradient.new_full((), float(operands.get(name, name)), dtype=self._real)
            if not accumulator:
                plain = self._product._replace(epilogue=None, operands=[], names="")
                accumulator.append(self._recompute(plain, 1.0, 0.0))
            return accumulator[0]

        wanted = {name for name in spreads if f"operand {name}" in self._wanted}
        formula = Formula(text, leaf, preactivation, self._real)
        totals = formula.gradients(
            gradient, of_preactivation, wanted | {"acc"} if self._wants_factors() else wanted
        )
        for name in wanted:
            self.results[f"operand {name}"] = spreads[name].collect(totals[name])
        return totals.get("acc")

    def _through_factors(self, gradient: Tensor) -> None:
        product = self._product
        a, scale_a = self._factor("a", product.a, product.packing_a, product.scale_a)
        b, scale_b = self._factor("b", product.b, product.packing_b, product.scale_b)
        gradient = gradient.unsqueeze(-1) if product.b.ndim == 1 else gradient
        gradient = gradient.unsqueeze(-2) if product.a.ndim == 1 else gradient
        if not self._wanted.isdisjoint(("a", "scale_a")):
            self._share_out("a", a, scale_a, gradient, self._scaled(b, scale_b).mT)
        if not self._wanted.isdisjoint(("b", "scale_b")):
            left = self._scaled(a, scale_a)
            if b.ndim == 2 and left.ndim > 2 and product.offsets is None and scale_b is None:
                # The sum over the batch becomes part of the product's.
                left, gradient = left.flatten(0, -2), gradient.flatten(0, -2)
            self._share_out("b", b, scale_b, left.mT, gradient)

    def _factor(
        self, name: str, factor: Tensor, packing: str | None, scale: Tensor | None
    ) -> tuple[Tensor, Spread | None]:
        """A factor as matrices, and its scale."""
        is_a = name == "a"
        packed = as_factor(factor, packing)
        values = packed if isinstance(packed, Tensor) else _unpack(packed, self._dtype)
        matrices = values.unsqueeze(0 if is_a else 1) if values.ndim == 1 else values
        if scale is None or scale.numel() == 0:
            return matrices, None
        k_axis, line_axis = (-1, -2) if is_a else (-2, -1)
        cut = self._cuts.get(name)
        view = scale.to(self._real).reshape(1) if scale.ndim == 0 else scale.to(self._real)
        lines_are_cut = cut is not None and cut.axis == line_axis
        extents = [matrices.shape[line_axis], *([1] if not is_a and factor.ndim == 3 else [])]
        if view.ndim == 1 or any(self._has_row_per_group(view, extent, lines_are_cut) for extent in extents):
            view = view.unsqueeze(k_axis)
        # A scale may differ along batch axes that its own factor lacks.
        rank = (
            matrices.ndim
            if self._product.offsets is not None
            else max(self._product.a.ndim, self._product.b.ndim)
        )
        target = [*[1] * (rank - matrices.ndim), *matrices.shape]
        return matrices, Spread(scale, view, target, cut, scale_blocks(view.shape, target, k_axis))

    def _scaled(self, factor: Tensor, scale: Spread | None) -> Tensor:
        return (factor if scale is None else factor.to(self._real) * scale.values).to(self._dtype)

    def _share_out(
        self, name: str, factor: Tensor, scale: Spread | None, left: Tensor, right: Tensor
    ) -> None:
        """left × right is the gradient of the scaled factor."""
        is_final = scale is None and (self._product.offsets is not None or left.ndim == right.ndim == 2)
        is_final = is_final or (scale is None and name == "a" and right.ndim == 2)
        stride = factor.stride(-2)
        # A transposed weight gets a transposed gradient, which autograd then need not copy.
        if isinstance(stride, int) and stride == 1:
            gradient = self._multiply(right.mT, left.mT, is_final).mT
        else:
            gradient = self._multiply(left, right, is_final)
        if scale is not None and f"scale_{name}" in self._wanted:
            self.results[f"scale_{name}"] = scale.collect(gradient * factor.to(self._real))
        if name in self._wanted:
            gradient = gradient if scale is None else gradient * scale.values
            self.results[name] = summed_to(gradient, factor.shape).reshape(getattr(self._product, name).shape)

    def _multiply(self, left: Tensor, right: Tensor, is_final: bool) -> Tensor:
        """What is still to be scaled or summed stays unrounded."""
        forward = self._product
        product = Product(
            left,
            right,
            offsets=forward.offsets,
            out_dtype=self._dtype if is_final else self._real,
            numbers=[self._alpha * self._scale_a * self._scale_b, *NEUTRAL_NUMBERS[1:]],
            precision=forward.precision,
            device=forward.device,
        )
        return self._operator(product, False)[0]

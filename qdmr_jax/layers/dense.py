"""A linear layer with an optional low-rank adapter (LoRA)."""

import flax.linen as nn
from jaxtyping import Array, Float

from qdmr_jax.layers.int8 import frozen_product
from qdmr_jax.layers.matmul import NARROWING, product, weights_first

TRANSPOSED_KERNEL = "transposed_kernel"  # what decoding has in place of "kernel"
FROZEN_KERNEL = "frozen_kernel"  # and what training may have, if only an adapter learns

normal_init = nn.initializers.normal(0.02)
_adapter_init = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


class Dense(nn.Module):
    features: int
    dtype: str
    lora_rank: int = 0
    use_bias: bool = True
    kernel_init: nn.initializers.Initializer = normal_init

    @nn.compact
    def __call__(self, inputs: Float[Array, "*batch width"]) -> Float[Array, "*batch features"]:
        width = inputs.shape[-1]
        flat = inputs.reshape(-1, width)
        if self.has_variable("params", TRANSPOSED_KERNEL):
            outputs = weights_first(
                self.get_variable("params", TRANSPOSED_KERNEL), flat, self.dtype
            )
        elif self.has_variable("params", FROZEN_KERNEL):
            outputs = frozen_product(self.get_variable("params", FROZEN_KERNEL), flat)
        else:
            kernel = self.param("kernel", self.kernel_init, (width, self.features))
            outputs = product("ti,io->to", flat, kernel, self.dtype)
        if self.lora_rank:
            down = self.param("lora_down", _adapter_init, (width, self.lora_rank))
            up = self.param("lora_up", nn.initializers.zeros, (self.lora_rank, self.features))
            low = product(NARROWING, flat, down, self.dtype)
            outputs += product("tr,ro->to", low, up, self.dtype)
        if self.use_bias:
            outputs += self.param("bias", nn.initializers.zeros, (self.features,))
        return outputs.reshape(*inputs.shape[:-1], self.features)

"""JAX, op by op and compiled by XLA."""

from shapefuzz.oracles.libraries.jax.jit import JaxJit
from shapefuzz.oracles.libraries.jax.oracle import Jax

ORACLES = [Jax, JaxJit]

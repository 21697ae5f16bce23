"""Each op as an expression of `jax.numpy`, `jax.lax` or `jax.nn`.

A size is read from an operand's shape wherever it can be, so that it may be symbolic.
"""

from shapefuzz.oracles.codegen.expressions import Table, entries_in

TABLE = Table(entries_in(__name__))

"""The fused engine: the round, unrolled over arms into scalar operations, as one kernel.

`program` turns the traced round into a graph of `scalars` by way of `unroll`, and `caching`
improves it. None of that knows the hardware. `llvm` writes the graph as code, and `cpu` and `gpu`
each compile and launch that.
"""

"""The fused engine on a CPU: a run in each SIMD lane."""

"""The fused engine on NVIDIA GPUs: a run in each thread."""

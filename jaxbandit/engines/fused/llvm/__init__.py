"""A program as LLVM code, for any target. `cpu` and `gpu` each put a frame around it."""

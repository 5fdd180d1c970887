"""The fused engine's GPU back end: a run in each thread, compiled by Pallas's Mosaic GPU."""

"""The leap engine: UCB on Gaussian arms, skipping the stretches in which it cannot change its mind.

docs/leaping.md derives the method. Everything here needs x64 on.
"""

"""Odd flags, odd settings and damaged records end in an answer or a refusal, never in a crash.

The inputs are seeded. Set FUZZ_SEED to any text to try others.
"""

"""Benchmarks of morphlint. They share no code with the product."""

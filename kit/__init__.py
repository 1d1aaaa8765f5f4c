"""What the tests and the benchmarks share: synthetic images, real peers, and nodes to drive."""

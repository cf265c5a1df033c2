"""The benchmark: lalian beside its peers. Start it with tests/bench/run."""

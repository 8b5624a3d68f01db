# `make demo`, `make check` and `make test` do all of their own set-up.
.PHONY: demo check test lint bench dist audit fuzz

demo:
	@scripts/set-up.sh demo
	cargo run --locked --package flow-bench -- demo $(ARGS)

check:
	@scripts/set-up.sh check
	@scripts/lint.sh
	@scripts/check.sh

test:
	@scripts/set-up.sh test
	@scripts/lint.sh
	@scripts/test.sh

lint:
	@scripts/set-up.sh check
	@scripts/lint.sh

bench:
	@scripts/set-up.sh bench
	@scripts/bench.sh

dist:
	@scripts/dist.sh

audit:
	cargo deny --locked check

fuzz:
	@scripts/fuzz.sh $(SECONDS)

.PHONY: bench
bench: ## Run the benchmarks, or those that BENCH names, and print Markdown
	scripts/install-packages build test bench
	$(MAKE) -s -j$$(nproc) all
	@env -u SUDO_UID -u SUDO_GID -u SUDO_USER PYTHONPATH=tests/e2e:tests/vm unshare --pid --fork --kill-child --mount-proc \
		sh -c '"$$0" -B tests/bench/runner.py "$$@"; exit $$?' $(PYTHON) $(BENCH)

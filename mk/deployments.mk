# The files of deploy/, run by the programs that they are for. Downloads are kept in build/vm.
.PHONY: test-image test-kubernetes
test-image: ## Build the Containerfile, and watch a process from that image
	scripts/install-packages build test deployments
	PYTHON=$(PYTHON) scripts/isolated-pytest tests/deployments/image.py

test-kubernetes: ## Have a Kubernetes control plane from conda-forge accept the manifests
	PYTHON=$(PYTHON) scripts/isolated-pytest tests/deployments/kubernetes.py

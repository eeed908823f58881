# PyTorch, for `import`, `train` and torch.compile. A build does not need it.
setup test test-install: .deps/torch.linked

# The entry point that gives torch.compile its "opsieve" back end there, and torch-mlir.
.deps/torch.linked: .deps/torch.installed pyproject.toml environments/torch-requirements.txt
	.deps/torch/bin/python -I -m pip install --quiet --root-user-action=ignore --no-deps --no-cache-dir \
	  -r environments/torch-requirements.txt --editable .
	@touch $@

# Its baseline is pytest, in PyTorch's environment.
bench-aten: build .deps/torch.linked
	.deps/torch/bin/python -I -m pip install --quiet --root-user-action=ignore --no-cache-dir pytest
	$(PYTHON) bench/speed_aten.py

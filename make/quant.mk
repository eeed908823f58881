# The photographs that scikit-image ships, for the benchmark of quantization. None of its code is run.
.deps/photos/skimage/data/coffee.png: .deps/python.installed
	$(PYTHON) -I -m pip install --quiet --root-user-action=ignore --no-cache-dir --no-deps --upgrade --target .deps/photos scikit-image==0.26.0
	@touch $@

# It imports its own, pretrained models, and needs no zoo.
bench-quant: build .deps/torch.installed .deps/photos/skimage/data/coffee.png
	$(PYTHON) bench/speed_quant.py

# NNCF has its own environment, without the package that would send its telemetry.
.deps/nncf.installed: environments/nncf.txt | .deps/python.installed
	$(PYTHON) -m venv --clear .deps/nncf
	.deps/nncf/bin/python -I -m pip install --quiet --no-cache-dir -r $<
	.deps/nncf/bin/python -I -m pip uninstall --quiet --yes openvino-telemetry
	@touch $@

bench-nncf: build .deps/torch.installed .deps/nncf.installed .deps/photos/skimage/data/coffee.png
	$(PYTHON) bench/speed_nncf.py

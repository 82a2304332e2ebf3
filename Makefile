ENV := $(CURDIR)/build/env
RUN := tools/in-env
NETWORK := QSVM_NETWORK="$${QSVM_NETWORK:-$(CURDIR)/build/network}"
PLUGINS := build/qgis/profiles/default/python/plugins
CONDA := $(shell command -v micromamba || command -v mamba || command -v conda)

.PHONY: demo test lint bench run package installcheck reference builtin screenshots plugin env torch

# Check setup fetches the network for texture. Without it, the demo maps by spectra.
demo: plugin
	@$(RUN) qgis_process run qsvm:checksetup -- INSTALL=true OUTPUT_REPORT=build/setup.html \
		>build/setup.log 2>&1 || echo "The network for texture was not fetched: see build/setup.log"
	@$(RUN) python -m examples.demo \
		$(if $(RASTER)$(SAMPLES)$(FIELD),--raster "$$RASTER" --samples "$$SAMPLES" --field "$$FIELD")

# One worker more than a small machine has cores, since the desktop tests mostly wait.
test: env
	$(RUN) python -m pytest -n 3 --dist worksteal

lint: env
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports --no-cache

bench: plugin
	$(NETWORK) $(RUN) python -m qsvm_qgis.dependencies.network
	$(NETWORK) $(RUN) python -m benchmarks $(ONLY)

run: plugin
	@$(RUN) python tools/offline_profile.py build/qgis
	QT_QPA_PLATFORM=$(if $(filter Darwin,$(shell uname)),cocoa,xcb) $(RUN) qgis --profiles-path build/qgis

reference: env
	$(RUN) python -m tools.reference

builtin: env
	$(RUN) python -m tools.builtin

screenshots: env
	$(RUN) python -m tools.screenshots

package:
	@python3 tools/package.py

installcheck:
	@test -n "$(CONDA)" || { echo "Install micromamba first: https://mamba.readthedocs.io"; exit 1; }
	python3 -m tools.installcheck --conda "$(CONDA)" $(if $(QGIS),--qgis $(QGIS))

plugin: env
	@$(RUN) python tools/package.py
	@rm -rf $(PLUGINS)/qsvm_qgis
	@$(RUN) python -m zipfile -e dist/qsvm_qgis.zip $(PLUGINS)
	@$(RUN) qgis_process plugins enable qsvm_qgis >/dev/null 2>&1 || $(RUN) qgis_process plugins | grep -q '\* qsvm_qgis'

# The makers' own implementation of the network, for a test and a benchmark to compare with.
torch: build/torch/.ready

build/torch/.ready:
	rm -rf build/torch
	"$(CONDA)" create --yes --quiet --prefix "$(CURDIR)/build/torch" --override-channels \
		--channel conda-forge python=3.12 pytorch-cpu transformers
	touch $@

env: build/env/.ready

build/env/.ready: environment.yml requirements-dev.txt
	@test -n "$(CONDA)" || { echo "Install micromamba first: https://mamba.readthedocs.io"; exit 1; }
	rm -rf "$(ENV)"
	"$(CONDA)" env create --yes --quiet --prefix "$(ENV)" --file environment.yml
	$(RUN) python -m pip install --quiet --requirement requirements-dev.txt
	$(RUN) python -m pip install --quiet --no-deps qgis-stubs
	touch $@

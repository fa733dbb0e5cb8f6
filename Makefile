ENVIRONMENT = environment.yml
PREFIX = .env
CONDA = $(firstword $(foreach client,micromamba mamba conda,$(shell command -v $(client))) $(MAMBA_EXE) $(CONDA_EXE))
READY = $(PREFIX)/.ready
RUN = PATH="$(abspath $(PREFIX))/bin:$$PATH"

.PHONY: book test lab env check-pages

book: $(READY)
	$(RUN) replicate book $(if $(DATA),--data "$(DATA)") $(if $(PROFILE),--profile "$(PROFILE)")

test: $(READY)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) actionlint .github/workflows/*.yml
	$(RUN) mypy
	$(RUN) OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist worksteal

lab: $(READY)
	$(RUN) jupyter lab notebooks

env: $(READY)

check-pages: $(READY)
	$(RUN) python .ci/check_pages.py _build/html

# Only an environment that this rule made is ever deleted.
$(READY): $(ENVIRONMENT) pyproject.toml
	$(if $(CONDA),,$(error No conda client found: install micromamba, mamba or conda))
	if [ -e "$(READY)" ]; then rm -rf "$(PREFIX)"; fi
	"$(CONDA)" env create --yes --quiet --prefix "$(abspath $(PREFIX))" --file $(ENVIRONMENT)
	touch "$(READY)"

ENVIRONMENT = environment.yml
PREFIX = .env
# Without the ||, make 3.81 would start no shell, and `command` is a part of the shell.
CLIENT = $(shell command -v micromamba || command -v mamba || command -v conda)
CONDA = $(or $(CLIENT),$(MAMBA_EXE),$(CONDA_EXE),$(error No conda client found: install micromamba, mamba or conda))
FOLDER = $(abspath $(patsubst ~/%,$(HOME)/%,$(PREFIX)))
READY = $(PREFIX)/.ready
READY_TO_TEST = $(PREFIX)/.ready-to-test
TEST_PROGRAMS = actionlint=1.7 vlfeat=0.9.21
RUN = PATH="$(FOLDER)/bin:$$PATH"

ifneq ($(words $(PREFIX)),1)
$(error PREFIX must name one folder, with no spaces)
endif

.PHONY: book test lab env check-pages check-lab

book: $(READY)
	$(RUN) replicate book $(if $(DATA),--data "$(DATA)") $(if $(PROFILE),--profile "$(PROFILE)")

test: $(READY_TO_TEST)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) actionlint .github/workflows/*.yml
	$(RUN) mypy
	$(RUN) OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist loadfile

lab: $(READY)
	$(RUN) JUPYTER_PREFER_ENV_PATH=1 jupyter lab --config=lab/config.json

env: $(READY)

check-pages: $(READY_TO_TEST)
	$(RUN) python .ci/check_pages.py _build/html

check-lab: $(READY_TO_TEST)
	$(RUN) OMP_NUM_THREADS=1 pytest -m every_notebook --numprocesses 2 --dist worksteal tests/reporting/test_lab.py

# `env create --yes` erases whatever environment is in its way, so FOLDER must be absent or our own. Our own has a
# mark: .ready inside it or, while it is being made, UNFINISHED beside it. A mark can be copied or outlive its folder,
# so the first command in conda's history, once there is one, must be ours too.
UNFINISHED = $(FOLDER).unfinished
OPTIONS = --yes --quiet --prefix
IS_OURS = [ ! -L "$(FOLDER)" ] && [ -d "$(FOLDER)/conda-meta" ] \
	&& { [ -f "$(FOLDER)/.ready" ] || [ -f "$(UNFINISHED)" ]; } \
	&& ! grep -s '^. cmd:' "$(FOLDER)/conda-meta/history" | head -n 1 | grep -qv -e '$(OPTIONS)'
IS_FREE = [ ! -L "$(FOLDER)" ] && { [ ! -e "$(FOLDER)" ] || rmdir "$(FOLDER)" 2>/dev/null; }

$(READY): $(ENVIRONMENT) pyproject.toml constraints.txt
	@{ $(IS_OURS); } || { $(IS_FREE); } || { \
		echo "$(FOLDER) was not made by make, so it is left alone: move it, or add PREFIX=NEW_FOLDER" >&2; exit 1; }
	@mkdir -p "$$(dirname "$(FOLDER)")" && touch "$(UNFINISHED)"
	@# conda-meta goes last, so that a deletion that is interrupted can be taken up again.
	@rm -f "$(FOLDER)/.ready"
	@[ ! -d "$(FOLDER)" ] || find "$(FOLDER)" -mindepth 1 -maxdepth 1 ! -name conda-meta -exec rm -rf {} +
	@rm -rf "$(FOLDER)"
	"$(CONDA)" env create $(OPTIONS) "$(FOLDER)" --file $(ENVIRONMENT)
	@touch "$(FOLDER)/.ready" && rm "$(UNFINISHED)"

$(READY_TO_TEST): $(READY)
	"$(CONDA)" install --yes --quiet --freeze-installed --override-channels --channel conda-forge \
		--prefix "$(FOLDER)" $(TEST_PROGRAMS)
	"$(FOLDER)/bin/python" -m pip install --quiet --constraint constraints.txt --editable ".[cluster,test]"
	@touch "$(FOLDER)/.ready-to-test"

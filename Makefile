# perfwalk. `make help` lists the targets. Everything built goes to build/.

VERSION := 0.2.0
PREFIX ?= /usr/local
PYTHON ?= /usr/bin/python3
CORES := $(shell nproc 2>/dev/null || echo 1)
# The targets that install packages build in a second make, which then sees them.
AGAIN = $(MAKE) --no-print-directory $(if $(filter -j% --jobserver%,$(MAKEFLAGS)),,-j$(CORES))
export CC CPPFLAGS PYTHON

# A flavor is a way to compile, with a folder of its own.
FLAVOR ?= release
OUT := build$(if $(filter release,$(FLAVOR)),,/$(FLAVOR))
CFLAGS ?= -O2 -g
SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
FLAVOR_asan := -O0 -g1 $(SANITIZE)
FLAVOR_tsan := -O0 -g1 -fsanitize=thread
FLAVOR_fuzz := -O1 -g1 $(SANITIZE) -fsanitize=fuzzer-no-link
FLAVOR_static := -ffunction-sections -fdata-sections
BUILD_FLAGS := $(CFLAGS) $(FLAVOR_$(FLAVOR)) -pthread

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
            $(if $(WERROR),-Werror)
# Debian has no static Zydis.
ZYDIS ?= $(if $(filter-out static,$(FLAVOR)),$(if $(wildcard /usr/include/Zydis/Zydis.h),1,0),0)
DEFINES := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DPERFWALK_VERSION='"$(VERSION)"' -DHAVE_ZYDIS=$(ZYDIS)
SOURCE_FLAGS := -std=c11 -I. $(DEFINES) $(WARNINGS)
LIBS_static := -static -s -Wl,--gc-sections -lbz2 -lnettle
LIBS := -ldw -lelf -lpcre2-8 -liberty -ljansson -lexpat -larchive -lunistring -lzstd -llzma -ldeflate -lz $(if $(filter 1,$(ZYDIS)),-lZydis) \
        -lncursesw -ltinfo -lm $(LIBS_$(FLAVOR))

SOURCES := $(sort $(shell find core loaders tui -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(OUT)/obj/%.o)
LIBRARY := $(OUT)/libperfwalk.a
PROGRAM := $(OUT)/perfwalk
objects_of = $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard $(1)))
UNIT_TESTS := $(patsubst tests/unit/%.c,$(OUT)/unit/%,$(wildcard tests/unit/*.c))
FUZZ_TARGETS := $(call objects_of,tests/fuzz/target*.c)

.PHONY: all help demo test test-sanitizers testables run-tests lint lint-format lint-scripts lint-tidy bench fuzz \
        static install uninstall deb dist clean check-packages FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAM) ## build the program, build/perfwalk; says what is missing, and installs nothing

help:
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/\1\t\2/p' Makefile | expand -t 17

# Building

check-packages:
	@.make/packages check build

# Objects are made again when the way to compile them changes, as when Zydis is installed.
$(OUT)/flags: FORCE | check-packages
	@mkdir -p $(@D)
	@echo '$(CC) $(VERSION) $(ZYDIS) $(CPPFLAGS) $(BUILD_FLAGS)' > $@.new
	@if cmp -s $@.new $@; then rm $@.new; else mv $@.new $@; fi

$(OUT)/obj/%.o: %.c $(OUT)/flags
	@mkdir -p $(@D)
	@$(if $(findstring s,$(firstword -$(MAKEFLAGS))),,echo "CC $<")
	@$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(BUILD_FLAGS) -MMD -MP -c $< -o $@

$(LIBRARY): $(filter-out %/tui/cli/main.o,$(OBJECTS))
	@rm -f $@
	@$(AR) rcsT $@ $^

$(PROGRAM): $(OBJECTS)
	@echo "LD $@"
	@$(CC) $(BUILD_FLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

-include $(shell find $(OUT)/obj -name '*.d' 2>/dev/null)

FILE ?= tests/fixtures/examples/demo.pb.gz
demo: export DEMO_FILE = $(FILE)
demo: ## install what is missing, build, and open an example, or FILE=...
	@.make/packages install build extra
	@$(AGAIN) all
	@$(PROGRAM) -- "$$DEMO_FILE"

static: ## build build/static/perfwalk, one file to copy to a server
	@.make/packages check build static
	@$(AGAIN) FLAVOR=static all

clean: ## remove build/
	rm -rf build

# Checking

$(OUT)/unit/%: $(OUT)/obj/tests/unit/%.o $(call objects_of,tests/support/*.c) $(LIBRARY)
	@mkdir -p $(@D)
	@$(CC) $(BUILD_FLAGS) $(LDFLAGS) $^ $(LIBS) -lcmocka -o $@

$(OUT)/replay: $(OUT)/obj/tests/fuzz/replay.o $(FUZZ_TARGETS) $(LIBRARY)
	@$(CC) $(BUILD_FLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(OUT)/fuzzer: $(OUT)/obj/tests/fuzz/fuzzer.o $(FUZZ_TARGETS) $(LIBRARY)
	@$(CC) $(BUILD_FLAGS) -fsanitize=fuzzer $(LDFLAGS) $^ $(LIBS) -o $@

testables: $(PROGRAM) $(UNIT_TESTS) $(OUT)/replay

run-tests: testables
	PERFWALK=$(abspath $(PROGRAM)) $(PYTHON) -m pytest -c tests/pytest.ini -n $(CORES) $(or $(TESTS),tests)

test: ## install what is missing, and run the tests, or TESTS=...
	@.make/packages install build extra test record
	@$(AGAIN) run-tests

test-sanitizers: ## run the tests under ASan and UBSan, and those of threads and background jobs under TSan
	@$(AGAIN) -s FLAVOR=asan run-tests
	@$(AGAIN) -s FLAVOR=tsan run-tests \
	    TESTS="tests/cli/test_threads.py tests/screens/test_search_and_transforms.py tests/screens/test_repair.py \
	           tests/screens/test_live.py"

ALL_C = $(shell find core loaders tui tests -name '*.[ch]' -not -path 'tests/fixtures/*')
lint: lint-format lint-scripts lint-tidy ## check format, scripts, Python's types, and run static analysis

lint-format:
	@clang-format --dry-run -Werror $(ALL_C)

lint-scripts:
	@shellcheck $$(grep -rlE '^#!.*(/| )(ba)?sh$$' .ci .make tests)
	@MYPYPATH=tests $(PYTHON) -m mypy --config-file tests/mypy.ini

lint-tidy:
	@printf '%s\n' $(filter %.c,$(ALL_C)) | xargs -P $(CORES) -I {} \
	    clang-tidy --quiet {} -- $(SOURCE_FLAGS) -fno-caret-diagnostics

bench: ## record profiles, and print speed and memory as ratios to the peers
	@.make/packages install build extra test record bench
	@$(AGAIN) all
	@PERFWALK=$(abspath $(PROGRAM)) PYTHONPATH=tests $(PYTHON) tests/bench/speed.py $(or $(BENCH_DIR),build/bench) $(BENCH)

FUZZ_SECONDS ?= 300
fuzz: ## fuzz each parser, or FUZZ=..., for FUZZ_SECONDS
	@.make/packages install build extra test fuzz
	@$(AGAIN) all build/replay
	@$(AGAIN) FLAVOR=fuzz CC=clang build/fuzz/fuzzer
	@tests/fuzz/run $(FUZZ_SECONDS) $(FUZZ)

# Shipping

SHARE := $(DESTDIR)$(PREFIX)/share
COMPLETION_bash := $(SHARE)/bash-completion/completions/perfwalk
COMPLETION_zsh := $(SHARE)/zsh/$(if $(filter /usr,$(PREFIX)),vendor-completions,site-functions)/_perfwalk
COMPLETION_fish := $(SHARE)/fish/vendor_completions.d/perfwalk.fish

$(OUT)/completion.%: $(PROGRAM)
	@$(PROGRAM) --completion $* > $@

$(OUT)/perfwalk.1: $(PROGRAM) docs/perfwalk.1.in
	@.make/man $^ > $@

install: $(PROGRAM) $(addprefix $(OUT)/,perfwalk.1 completion.bash completion.zsh completion.fish) ## install under PREFIX, within DESTDIR
	install -D -m 755 $(PROGRAM) "$(DESTDIR)$(PREFIX)/bin/perfwalk"
	install -D -m 644 $(OUT)/perfwalk.1 "$(SHARE)/man/man1/perfwalk.1"
	install -D -m 644 -t "$(SHARE)/doc/perfwalk/docs" docs/*.md
	install -D -m 644 -t "$(SHARE)/doc/perfwalk" README.md
	install -D -m 644 -t "$(SHARE)/doc/perfwalk/examples" tests/fixtures/examples/demo.pb.gz tests/fixtures/examples/orders.cpp
	install -D -m 644 $(OUT)/completion.bash "$(COMPLETION_bash)"
	install -D -m 644 $(OUT)/completion.zsh "$(COMPLETION_zsh)"
	install -D -m 644 $(OUT)/completion.fish "$(COMPLETION_fish)"

uninstall: ## remove what install put there
	rm -f "$(DESTDIR)$(PREFIX)/bin/perfwalk" "$(SHARE)/man/man1/perfwalk.1"
	rm -f "$(COMPLETION_bash)" "$(COMPLETION_zsh)" "$(COMPLETION_fish)"
	rm -rf "$(SHARE)/doc/perfwalk"

deb: ## make a Debian package in build/
	@.make/packages check build deb
	@rm -rf build/deb
	@umask 022 && $(AGAIN) -s install PREFIX=/usr DESTDIR=build/deb
	@.make/deb build/deb $(VERSION)

DIST := build/perfwalk-$(VERSION).tar.gz
dist: ## make a source tarball in build/
	@mkdir -p build
	tar --sort=name --owner=0 --group=0 --exclude=__pycache__ --transform='s,^,perfwalk-$(VERSION)/,S' -czf $(DIST).part \
	    Makefile README.md core loaders tui tests docs .ci .make .clang-format .clang-tidy .gitignore
	@mv $(DIST).part $(DIST)

# perfwalk. `make help` lists the targets. Everything built goes to build/.

VERSION := 0.1.0
FLAVOR ?= release
CFLAGS_release := -O2 -g
CFLAGS_asan := -O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
CFLAGS_tsan := -O1 -g1 -fsanitize=thread
CFLAGS ?= $(CFLAGS_$(FLAVOR))
OUT := build$(if $(filter release,$(FLAVOR)),,/$(FLAVOR))

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
            $(if $(WERROR),-Werror)
ZYDIS ?= $(if $(wildcard /usr/include/Zydis/Zydis.h),1,0)
DEFINES := -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DPERFWALK_VERSION='"$(VERSION)"' -DHAVE_ZYDIS=$(ZYDIS)
SOURCE_FLAGS := -std=c11 -I. $(DEFINES) $(WARNINGS)
LIBS := -ldw -lelf -liberty -ljansson -lexpat -lminizip -lzstd -llzma -lz $(if $(filter 1,$(ZYDIS)),-lZydis) \
        -lncursesw -ltinfo -lm -pthread

SOURCES := $(sort $(shell find core loaders tui -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(OUT)/obj/%.o)
LIBRARY := $(OUT)/libperfwalk.a
PROGRAM := $(OUT)/perfwalk
UNIT_TESTS := $(patsubst tests/unit/%.c,$(OUT)/unit/%,$(wildcard tests/unit/*.c))
TEST_SUPPORT := $(patsubst %.c,$(OUT)/obj/%.o,$(wildcard tests/support/*.c))
PYTHON ?= /usr/bin/python3

.PHONY: all test units clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAM)

$(OUT)/obj/%.o: %.c
	@mkdir -p $(@D)
	@echo "CC $<"
	@$(CC) $(SOURCE_FLAGS) $(CPPFLAGS) $(CFLAGS) -pthread -MMD -MP -c $< -o $@

$(LIBRARY): $(filter-out %/tui/main.o,$(OBJECTS))
	@rm -f $@
	@$(AR) rcsT $@ $^

$(PROGRAM): $(OBJECTS)
	@echo "LD $@"
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(OUT)/unit/%: $(OUT)/obj/tests/unit/%.o $(TEST_SUPPORT) $(LIBRARY)
	@mkdir -p $(@D)
	@$(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -lcmocka -o $@

units: $(UNIT_TESTS)

test: $(PROGRAM) units
	PERFWALK=$(abspath $(PROGRAM)) $(PYTHON) -m pytest tests $(TESTS)

clean:
	rm -rf build

-include $(shell find $(OUT)/obj -name '*.d' 2>/dev/null)

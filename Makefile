# docs/development.md describes the targets and the variables.

ifeq ($(SANITIZE),address)
  SANITIZER_FLAGS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else ifeq ($(SANITIZE),thread)
  SANITIZER_FLAGS := -fsanitize=thread
else ifneq ($(SANITIZE),)
  $(error SANITIZE must be "address" or "thread")
endif

BUILD ?= build$(if $(SANITIZE),/$(SANITIZE))
CFLAGS ?= $(if $(SANITIZE),-O1,-O2) -g
PKG_CONFIG ?= pkg-config
CLANG_FORMAT ?= clang-format
CLANG_TIDY ?= clang-tidy
FUZZ_CC ?= clang
FUZZ_CFLAGS ?= -O1 -g
FUZZ_SECONDS ?= 60
TRIALS ?= 200
SEED ?= 1
JOBS ?= $(shell getconf _NPROCESSORS_ONLN)
CROSS ?= aarch64 s390x
SYSTEMS ?= freebsd macos musl
OBJCOPY ?= $(shell $(CC) -print-prog-name=objcopy)
INSTALL ?= install
# The server that the module is for. Debian's own pg_config picks the newest that has headers.
PG_CONFIG ?= $(if $(PG_BINDIR),$(PG_BINDIR)/)pg_config
export PG_CONFIG

PREFIX ?= /usr/local
BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
MANDIR ?= $(DATADIR)/man
PKGCONFIGDIR ?= $(LIBDIR)/pkgconfig
BASHDIR ?= $(DATADIR)/bash-completion/completions
ZSHDIR ?= $(DATADIR)/zsh/site-functions

VERSION := $(shell sed -n 's/^.define VERSION "\(.*\)"/\1/p' loader/job/job.c)
# The number changes only if a program built with an older pghaul.h would break.
SONAME := libpghaul.so.0

# Targets that install packages call make again afterwards, so that this search sees them.
PACKAGES := libpq libzstd liblz4 zlib jansson libxxhash libcrypto libutf8proc
# These are loaded when an input first needs them, so only their headers are used here.
LOADED_PACKAGES := libarchive snappy libbrotlidec libcurl expat inih
ifdef FORMATS_ONLY
  PACKAGES := libzstd liblz4 zlib libxxhash libutf8proc
endif
ifneq ($(ISAL),0)
  ifeq ($(shell $(PKG_CONFIG) --exists libisal 2>/dev/null && echo found),found)
    PACKAGES += libisal
    FEATURES += -DHAVE_ISAL
  endif
endif
PACKAGE_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES) 2>/dev/null) \
    $(shell $(PKG_CONFIG) --cflags $(LOADED_PACKAGES) 2>/dev/null))
PACKAGE_LIBS := $(shell $(PKG_CONFIG) --libs $(PACKAGES) 2>/dev/null)
CMOCKA_CFLAGS := $(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags cmocka 2>/dev/null))
CMOCKA_LIBS := $(shell $(PKG_CONFIG) --libs cmocka 2>/dev/null)

# The library never ends its caller's process, so only the builds for testing have assertions.
FEATURES += $(if $(SANITIZE)$(filter 1,$(WERROR)),,-DNDEBUG)

# _POSIX_C_SOURCE would hide what is beyond POSIX on FreeBSD and macOS.
SOURCE_FLAGS := -std=c11 -D_DEFAULT_SOURCE -D_FILE_OFFSET_BITS=64 \
    $(FEATURES) -I. -Iinclude $(PACKAGE_CFLAGS) $(CMOCKA_CFLAGS) $(CPPFLAGS) \
    -Wall -Wextra -Wshadow -Wconversion
# One set of objects serves the programs and both libraries. Hidden symbols are called directly.
COMPILE := $(CC) $(SOURCE_FLAGS) $(if $(filter 1,$(WERROR)),-Werror) -pthread \
    $(SANITIZER_FLAGS) $(CFLAGS) -fPIC -fvisibility=hidden
LINK := $(CC) -pthread $(SANITIZER_FLAGS) $(CFLAGS) $(LDFLAGS)
LIBS := $(PACKAGE_LIBS) -lm -ldl $(LDLIBS)
FUZZ_COMPILE := $(FUZZ_CC) $(SOURCE_FLAGS) $(FUZZ_CFLAGS) -fsanitize=address,undefined \
    -fno-sanitize-recover=all

# $(call tree,FOLDERS,SUFFIX) is the files in those folders, and up to two levels below.
tree = $(sort $(wildcard $(foreach top,$(1),$(top)/*.$(2) $(top)/*/*.$(2) $(top)/*/*/*.$(2))))
FORMAT_SOURCES := $(call tree,formats,c)
CLI_SOURCES := $(sort $(wildcard loader/cli/*.c))
MODULE_SOURCES := $(sort $(wildcard loader/module/*.c))
LIBRARY_SOURCES := $(FORMAT_SOURCES) \
    $(filter-out $(CLI_SOURCES) $(MODULE_SOURCES),$(call tree,loader,c))
BENCH_SOURCES := $(call tree,bench,c)
UNIT_SOURCES := $(sort $(wildcard tests/unit/test_*.c))
ifdef FORMATS_ONLY
  LIBRARY_SOURCES := $(FORMAT_SOURCES)
  UNIT_SOURCES := $(shell grep -L 'include "loader/' $(UNIT_SOURCES))
endif
FUZZ_SOURCES := $(sort $(wildcard tests/fuzz/fuzz_*.c))
SOURCES := $(LIBRARY_SOURCES) $(CLI_SOURCES) $(BENCH_SOURCES) $(UNIT_SOURCES) $(FUZZ_SOURCES)
HEADERS := $(call tree,include formats loader bench tests,h)
SCRIPTS := .ci/run .ci/install .ci/cross .ci/layers .dist/deb .dist/describe .dist/tarball \
    tests/fixtures/make.sh tests/fuzz/seeds.sh

objects = $(1:%.c=$(BUILD)/obj/%.o)
# The programs and the unit tests call what the installed libraries hide.
LIBRARY := $(BUILD)/internal.a
PUBLIC_LIBRARIES := $(BUILD)/libpghaul.a $(BUILD)/libpghaul.so.$(VERSION)
UNITS := $(UNIT_SOURCES:tests/unit/%.c=$(BUILD)/unit/%)
FUZZERS := $(FUZZ_SOURCES:tests/fuzz/%.c=$(BUILD)/fuzz/%)
FUZZ_OBJECTS := $(FORMAT_SOURCES:%.c=$(BUILD)/fuzz/obj/%.o)

# A make that is already parallel shares its job slots; any other gets one per core.
PARALLEL = --no-print-directory $(if $(filter -j%,$(MAKEFLAGS)),,-j$(JOBS))

ifneq ($(V),1)
  Q := @
  say = @printf '  %-5s %s\n' $(1) $(2)
endif

.PHONY: all units objects test check soak lint lint-format lint-tidy lint-python lint-shell \
    lint-layers lint-warnings format fuzz fuzzers fuzz-replay bench demo clean install uninstall \
    dist deb packages test-cross program-objects test-headers module module-if-supported install-module uninstall-module FORCE
.DELETE_ON_ERROR:
.SECONDARY:
.SUFFIXES:

# Building

all: $(BUILD)/pghaul $(BUILD)/pghaul-bench $(if $(SANITIZE),,$(PUBLIC_LIBRARIES))
units: $(UNITS)
objects: $(call objects,$(SOURCES))
program-objects: $(call objects,$(LIBRARY_SOURCES) $(CLI_SOURCES) $(BENCH_SOURCES))

# A record is rewritten only when its text changes, so what depends on it is rebuilt only then.
quote = '$(subst ','\'',$(1))'
record = @mkdir -p $(@D); text=$(call quote,$(1)); \
    test "$$text" = "$$(cat $@ 2>/dev/null)" || printf '%s\n' "$$text" > $@

$(BUILD)/compile.flags: FORCE
	@$(PKG_CONFIG) --print-errors --short-errors --exists $(PACKAGES) \
	    $(if $(FORMATS_ONLY),,$(LOADED_PACKAGES)) || \
	    { echo 'A library is missing. On Debian or Ubuntu, run: .ci/install build' >&2; exit 1; }
	$(call record,$(COMPILE))

$(BUILD)/link.flags: FORCE
	$(call record,$(LINK) $(LIBS) $(LIBRARY_SOURCES) $(CLI_SOURCES) $(BENCH_SOURCES))

$(BUILD)/obj/%.o: %.c $(BUILD)/compile.flags
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(COMPILE) -MMD -MP -c -o $@ $<

$(LIBRARY): $(call objects,$(LIBRARY_SOURCES)) $(BUILD)/link.flags
	$(call say,AR,$@)
	@rm -f $@
	$(Q)$(AR) qcs $@ $(filter %.o,$^)

$(BUILD)/libpghaul.so.$(VERSION): $(call objects,$(LIBRARY_SOURCES)) $(BUILD)/link.flags
	$(call say,LINK,$@)
	$(Q)$(LINK) -shared -Wl,-soname,$(SONAME) -Wl,-z,defs -o $@ $(filter %.o,$^) $(LIBS)

# Joined into one object, the hidden symbols can be made local, so none clashes with a program's.
# That needs machine code, which gcc with -flto gives only when asked.
FINISH_LTO = $(if $(filter -flto%,$(CFLAGS)),$(shell \
    $(CC) -flinker-output=nolto-rel -E - </dev/null >/dev/null 2>&1 && echo -flinker-output=nolto-rel))

$(BUILD)/libpghaul.a: $(call objects,$(LIBRARY_SOURCES)) $(BUILD)/link.flags
	$(call say,AR,$@)
	@rm -f $@
	$(Q)$(CC) $(CFLAGS) $(FINISH_LTO) -r -nostdlib -o $(BUILD)/obj/pghaul.o $(filter %.o,$^)
	$(Q)$(OBJCOPY) --localize-hidden $(BUILD)/obj/pghaul.o
	$(Q)$(AR) qcs $@ $(BUILD)/obj/pghaul.o

$(BUILD)/pghaul: $(call objects,$(CLI_SOURCES)) $(LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/pghaul-bench: $(call objects,$(BENCH_SOURCES)) $(LIBRARY)
	$(call say,LINK,$@)
	$(Q)$(LINK) -o $@ $^ $(LIBS)

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARY)
	$(call say,LINK,$@)
	@mkdir -p $(@D)
	$(Q)$(LINK) -o $@ $^ $(CMOCKA_LIBS) $(LIBS)

# Only the targets that need the server's headers look for them. pg_config's compiler and flags are
# those of the machine that built the server, so they are not used. conda-forge's PostgreSQL 18
# includes xlocale.h, which glibc no longer has, so an empty one comes last in the search.
server = $(shell $(PG_CONFIG) --$(1) 2>/dev/null)
MODULE := $(BUILD)/module/pghaul.so
MODULE_FLAGS = -std=gnu11 -D_GNU_SOURCE -DPGHAUL_VERSION='"$(VERSION)"' -I. \
    -isystem $(call server,includedir-server) -idirafter $(call server,includedir) \
    -idirafter $(BUILD)/module $(CPPFLAGS) -Wall -Wextra -Wshadow -Wconversion \
    -fno-strict-aliasing -fwrapv
MODULE_CFLAGS ?= -O2 -g
MODULE_LINK = $(CC) $(MODULE_FLAGS) $(if $(filter 1,$(WERROR)),-Werror) $(MODULE_CFLAGS) -fPIC \
    $(if $(filter Darwin,$(shell uname)),-bundle -undefined dynamic_lookup,-shared) $(LDFLAGS)

module: $(MODULE)

# The tests, the demo and the packages do without it where the server is of another version.
HAS_MODULE = $(filter 15 16 17 18,$(firstword $(subst ., ,$(word 2,$(call server,version)))))
module-if-supported: $(if $(filter module-if-supported check packages,$(MAKECMDGOALS)), \
    $(if $(HAS_MODULE),module))

$(BUILD)/module/compile.flags: FORCE
	@test -f '$(call server,includedir-server)/postgres.h' || { echo "$(PG_CONFIG) names no server\
	headers. Set PG_CONFIG, or on Debian or Ubuntu run: .ci/install module" >&2; exit 1; }
	$(call record,$(MODULE_LINK) $(call server,version))
	@test -f $(@D)/xlocale.h || touch $(@D)/xlocale.h

$(MODULE): $(wildcard loader/module/*) $(BUILD)/module/compile.flags
	$(call say,LINK,$@)
	$(Q)$(MODULE_LINK) -o $@ $(MODULE_SOURCES)

clean:
	rm -rf $(BUILD)

# Installing and packaging

# Each path is a word for the shell, so a directory's name may hold spaces.
at = $(call quote,$(DESTDIR)$(1))
PROGRAMS := pghaul pghaul-bench
# pghaul.pc names directories by its prefix where it can, so that the tree can be moved.
from_prefix = $(call quote,$(subst @$(PREFIX)/,$${prefix}/,$(if $(findstring @$(PREFIX)/,@$(1)),@)$(1)))
describe = .dist/describe $(1) $(BUILD)/$(2) $(VERSION) > $(3) && chmod 644 $(3)

# After "make", this writes nothing in the build directory, so root leaves no files there.
install: all $(PUBLIC_LIBRARIES)
	$(call say,COPY,$(call at,$(PREFIX)))
	$(Q)umask 022 && mkdir -p $(call at,$(MANDIR)/man1) $(call at,$(MANDIR)/man3) \
	    $(foreach name,BIN LIB INCLUDE PKGCONFIG BASH ZSH,$(call at,$($(name)DIR)))
	$(Q)$(INSTALL) -m 755 $(PROGRAMS:%=$(BUILD)/%) $(call at,$(BINDIR))
	$(Q)$(INSTALL) -m 644 $(PUBLIC_LIBRARIES) $(call at,$(LIBDIR))
	$(Q)ln -sf libpghaul.so.$(VERSION) $(call at,$(LIBDIR)/$(SONAME))
	$(Q)ln -sf $(SONAME) $(call at,$(LIBDIR)/libpghaul.so)
	$(Q)$(INSTALL) -m 644 include/pghaul.h $(call at,$(INCLUDEDIR))
	$(Q)$(INSTALL) -m 644 docs/man/libpghaul.3 $(call at,$(MANDIR)/man3)
	$(Q){ printf '%s=%s\n' prefix $(call quote,$(PREFIX)) libdir $(call from_prefix,$(LIBDIR)) \
	        includedir $(call from_prefix,$(INCLUDEDIR)) | sed 's/ /\\ /g'; \
	    sed 's/@VERSION@/$(VERSION)/; s/@PACKAGES@/$(PACKAGES)/' .dist/pghaul.pc.in; \
	} > $(call at,$(PKGCONFIGDIR)/pghaul.pc) && chmod 644 $(call at,$(PKGCONFIGDIR)/pghaul.pc)
	$(Q)$(foreach name,$(PROGRAMS), \
	    $(call describe,man,$(name),$(call at,$(MANDIR)/man1/$(name).1)) && \
	    $(call describe,bash,$(name),$(call at,$(BASHDIR)/$(name))) && \
	    $(call describe,zsh,$(name),$(call at,$(ZSHDIR)/_$(name))) &&) true

uninstall:
	$(Q)rm -f $(call at,$(INCLUDEDIR)/pghaul.h) $(call at,$(PKGCONFIGDIR)/pghaul.pc) \
	    $(call at,$(MANDIR)/man3/libpghaul.3) \
	    $(foreach name,$(notdir $(PUBLIC_LIBRARIES)) $(SONAME) libpghaul.so, \
	        $(call at,$(LIBDIR)/$(name))) \
	    $(foreach name,$(PROGRAMS),$(call at,$(BINDIR)/$(name)) $(call at,$(BASHDIR)/$(name)) \
	        $(call at,$(ZSHDIR)/_$(name)) $(call at,$(MANDIR)/man1/$(name).1))

# Any role may load a library from there.
PLUGINS = $(call server,pkglibdir)/plugins

install-module: $(MODULE)
	$(call say,COPY,$(call at,$(PLUGINS)))
	$(Q)umask 022 && mkdir -p $(call at,$(PLUGINS))
	$(Q)$(INSTALL) -m 755 $(MODULE) $(call at,$(PLUGINS))

uninstall-module:
	$(Q)rm -f $(call at,$(PLUGINS)/pghaul.so)

dist:
	@mkdir -p $(BUILD)
	@.dist/tarball $(VERSION) $(BUILD)

deb:
	@.ci/install deb
	@$(MAKE) $(PARALLEL) packages

packages: all module-if-supported
	@MAKE='$(MAKE)' .dist/deb $(VERSION) $(BUILD) $(SONAME) $(HAS_MODULE)

# Tests

# The python3 on the PATH may be a private build that can't see the system's packages.
PYTHON ?= $(shell .ci/install --python)

test:
	@.ci/install test
	@$(MAKE) $(PARALLEL) all units
	@$(MAKE) --no-print-directory check

check: all units module-if-supported
	PGHAUL=$(abspath $(BUILD))/pghaul PGHAUL_SANITIZE=$(SANITIZE) PGHAUL_MODULE=$(WITH_MODULE) \
	    $(PYTHON) -m pytest -n $(JOBS) $(PYTEST_FLAGS) $(or $(TESTS),tests)

test-cross:
	@.ci/install cross
	@status=0; for processor in $(CROSS); do \
	    .ci/cross $$processor $(BUILD)/cross/$$processor $(MAKE) $(PARALLEL) || status=1; \
	done; exit $$status

test-headers:
	@status=0; for system in $(SYSTEMS); do \
	    .ci/cross $$system $(BUILD)/cross/$$system $(MAKE) $(PARALLEL) || status=1; \
	done; exit $$status

soak:
	@.ci/install test
	@$(MAKE) $(PARALLEL) all units
	@PGHAUL_TRIALS=$(TRIALS) PGHAUL_SEED=$(SEED) $(MAKE) --no-print-directory check \
	    TESTS=tests/recovery/test_faults.py

# Lint

lint:
	@.ci/install lint
	@$(MAKE) $(PARALLEL) -k -Otarget lint-format lint-layers lint-python lint-shell lint-warnings \
	    lint-tidy

lint-format:
	$(Q)$(CLANG_FORMAT) --dry-run --Werror $(SOURCES) $(MODULE_SOURCES) $(HEADERS)

lint-layers:
	$(Q).ci/layers

lint-python:
	$(Q)flake8 tests

lint-shell:
	$(Q)shellcheck $(SCRIPTS)

# A build that already treats warnings as errors need not be compiled twice.
lint-warnings:
	@$(MAKE) --no-print-directory objects module WERROR=1 \
	    BUILD=$(BUILD)$(if $(filter 1,$(WERROR)),,/lint)

MODULE_TIDY := $(MODULE_SOURCES:%.c=$(BUILD)/tidy/%.ok)
lint-tidy: $(SOURCES:%.c=$(BUILD)/tidy/%.ok) $(MODULE_TIDY)
$(MODULE_TIDY): SOURCE_FLAGS = $(MODULE_FLAGS)
$(MODULE_TIDY): | $(BUILD)/module/compile.flags

# Its output is shown only on failure, as it counts aloud the warnings in system headers.
$(BUILD)/tidy/%.ok: %.c $(HEADERS) .clang-tidy
	$(call say,TIDY,$<)
	@mkdir -p $(@D)
	$(Q)$(CLANG_TIDY) --quiet $< -- $(SOURCE_FLAGS) > $@ 2>&1 || { cat $@; exit 1; }

format:
	$(CLANG_FORMAT) -i $(SOURCES) $(MODULE_SOURCES) $(HEADERS)

# Fuzzing

fuzz:
	@.ci/install fuzz
	@$(MAKE) $(PARALLEL) fuzzers
	@tests/fuzz/seeds.sh $(BUILD)/fuzz/corpus
	@set -e; for name in $(or $(FUZZ),$(notdir $(FUZZERS))); do \
	    $(BUILD)/fuzz/$$name -max_total_time=$(FUZZ_SECONDS) -timeout=10 \
	        -artifact_prefix=$(BUILD)/fuzz/$$name- $(BUILD)/fuzz/corpus/$$name; \
	done

fuzzers: $(FUZZERS)

# Runs each target once on each of its seeds, with no mutation. A target without seeds fails.
fuzz-replay:
	@.ci/install fuzz
	@$(MAKE) $(PARALLEL) fuzzers
	@rm -rf $(BUILD)/fuzz/seeds && tests/fuzz/seeds.sh $(BUILD)/fuzz/seeds
	@status=0; for name in $(notdir $(FUZZERS)); do \
	    log=$(BUILD)/fuzz/$$name.log; \
	    if $(BUILD)/fuzz/$$name -timeout=30 -artifact_prefix=$(BUILD)/fuzz/$$name- \
	        $(BUILD)/fuzz/seeds/$$name/* > $$log 2>&1; \
	    then echo "$$name: $$(grep -c '^Executed' $$log) seeds passed"; \
	    else cat $$log; status=1; fi; \
	done; exit $$status

$(BUILD)/fuzz/compile.flags: FORCE
	$(call record,$(FUZZ_COMPILE))

$(BUILD)/fuzz/obj/%.o: %.c $(BUILD)/fuzz/compile.flags
	$(call say,CC,$<)
	@mkdir -p $(@D)
	$(Q)$(FUZZ_COMPILE) -fsanitize=fuzzer-no-link -MMD -MP -c -o $@ $<

$(BUILD)/fuzz/fuzz_%: $(BUILD)/fuzz/obj/tests/fuzz/fuzz_%.o $(FUZZ_OBJECTS)
	$(call say,LINK,$@)
	$(Q)$(FUZZ_COMPILE) -fsanitize=fuzzer -o $@ $^ $(filter-out -lpq,$(LIBS))

# Measuring

bench:
	@.ci/install demo
	@$(MAKE) $(PARALLEL) all module-if-supported
	$(BUILD)/pghaul-bench race $(BENCH_FLAGS)

demo:
	@.ci/install demo
	@$(MAKE) $(PARALLEL) all module-if-supported
	$(BUILD)/pghaul-bench race --workload metrics --rows 1000000 --rounds 1 \
	    --contenders copy,pghaul --server-set shared_buffers=512MB

-include $(SOURCES:%.c=$(BUILD)/obj/%.d) $(SOURCES:%.c=$(BUILD)/fuzz/obj/%.d)

# What every pipeline uses.

# $(call remember,NAME,TEXT) is a file that changes just when TEXT does. A rule that depends on it
# runs again when a variable has changed, and when it has changed back.
remember = $(DATA)/.settings/$1$(eval $(call remember_rule,$(DATA)/.settings/$1,$(strip $(subst ',,$2))))
differ = $(subst x$1,,x$2)$(subst x$2,,x$1)
define remember_rule
$1: $(if $(call differ,$(shell cat $1 2>/dev/null),$2.),FORCE)
	@mkdir -p $$(@D) && echo '$2.' > $$@
endef

# $(call watch,NAME,PATHS) stands for a user's files or folders as prerequisites. A date alone misses
# a new part in a subfolder, and an older file that is moved into place.
watch = $2 $(call remember,$1,$2 $(foreach path,$(filter-out $(DATA)/%,$2),$(call listing,$(path))))
listing = $(shell find -L $1 -type f -exec $(stat) {} + 2>/dev/null | sort | cksum)
stat := $(if $(filter Darwin,$(shell uname)),stat -Lf '%N %z %m',stat -Lc '%n %s %Y')

# $(call heavy,ARGUMENTS) runs sor through $(RUN) to make the target. A job that a scheduler
# cancels can still exit with 0, so the target itself has to show that it ran.
define heavy
$(if $(RUN),@touch $(started))
$(strip $(RUN) $(call light,$1))$(if $(RUN), && test -f $@ && test -z "$$(find $(started) -newer $@)" && rm $(started))
endef
started = $(@D)/.$(@F).started
light = $(SOR) --quiet $(strip $1) -o $@
folder = @mkdir -p $(@D)

columns = awk '{ name = $$1; $$1 = ""; printf "  %-18s%s\n", name, $$0 }'

ifeq ($(origin SOR),file)
SOURCES := Cargo.toml Cargo.lock $(sort $(wildcard .cargo/*.toml crates/*/Cargo.toml) $(shell find src crates/*/src -name '*.rs'))
BUILT := $(or $(CARGO_TARGET_DIR),target)/release

# With --workspace the dependencies get the features that the tests and the wheel need, and are built once.
# A copy, so that a build for the tests does not change the program under a running experiment.
$(SOR): $(SOURCES) $(call remember,build,$(SOURCES) $(RUSTFLAGS))
	$(folder)
	cargo build --release --locked --workspace --bin sor
	cp $(BUILT)/sor $@.new && mv $@.new $@
PROGRAM := $(SOR) $(call remember,program,built $(SOR_SIMD))
else
# The `;` makes Make 4.2 ask the shell, of which `command` is a part.
override SOR := $(or $(shell command -v $(SOR);),$(error SOR=$(SOR) is not a program))
PROGRAM := $(call remember,program,$(shell cksum < $(SOR)) $(SOR_SIMD))
endif

# make fuzz   each target for FUZZ_SECONDS of processor time; `make fuzz F="shell base"` runs some

FUZZ_SECONDS ?= 1
FUZZ_CC ?= clang
F ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))

FUZZ := $(BUILD)/fuzz
FUZZ_FLAGS ?= -O1 -gline-tables-only -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
fuzz_objects = $(2:%=$(FUZZ)/$(1)%.o)

.PHONY: fuzz fuzz-build

fuzz:
	@deploy/install-deps.sh build fuzz
	@$(MAKE) $(JOBS) fuzz-build
	@$(PYTHON) -B tests/fuzz/run.py $(FUZZ) $(FUZZ_SECONDS) $(F)

fuzz-build: $(F:%=$(FUZZ)/fuzz_%)

$(FUZZ)/%.o: %.c
	@echo "CC $<" && mkdir -p $(@D) && \
		$(FUZZ_CC) $(LANGUAGE) $(WARNINGS) $(FUZZ_FLAGS) -MMD -MP -c -o $@ $<

$(FUZZ)/libwrit.a: $(patsubst %.c,$(FUZZ)/%.o,$(call sources,base policy project tokens))
# Where a parser's file also holds other work, the rest comes from the ordinary build.
$(FUZZ)/rest_of_writ.a: $(call objects,cli agents executor git jail/shared client)
$(FUZZ)/rest_of_writd.a: $(call objects,server)
$(FUZZ)/%.a:
	@mkdir -p $(@D) && rm -f $@ && $(AR) qcs $@ $^

$(FUZZ)/fuzz_agent: $(call fuzz_objects,agents/,scrub settings)
$(FUZZ)/fuzz_egress: $(call fuzz_objects,executor/egress/wire/,bytes dns endpoint sni_check) \
	$(call fuzz_objects,executor/egress/,proxy)
$(FUZZ)/fuzz_hook: $(FUZZ)/rest_of_writ.a \
	$(call fuzz_objects,cli/hook/,settings/entries settings/jsonc_edit settings/jsonc_file wrap) \
	$(call fuzz_objects,agents/hook/,file_mentions needs tools unknown)
$(FUZZ)/fuzz_plan: $(FUZZ)/rest_of_writ.a $(call fuzz_objects,cli/swarm/,command needs plan task)
$(FUZZ)/fuzz_push: $(call fuzz_objects,server/broker/,git_http git_pack git_push header)
$(FUZZ)/fuzz_push: FUZZ_LIBS = -lz
$(FUZZ)/fuzz_screen: $(call fuzz_objects,executor/frontend/screen_,filter modes sequences)
$(FUZZ)/fuzz_sandbox: $(call fuzz_objects,jail/shared/,manifest message) \
	$(call fuzz_objects,executor/protocol/,order) \
	$(call fuzz_objects,git/repo/,beneath changes config index_reader refs)
$(FUZZ)/fuzz_http: $(FUZZ)/rest_of_writd.a $(call fuzz_objects,client/,address reply) \
	$(call fuzz_objects,server/,standards/forward_auth standards/oauth_wire broker/binding broker/mask \
		broker/method_override)
$(FUZZ)/fuzz_http: FUZZ_LIBS = $(SERVER_LIBS) \
	$(patsubst %,-Xlinker --wrap=%,http_header http_headers http_body http_add_header judge_for)

$(FUZZ)/fuzz_%: $(FUZZ)/tests/fuzz/fuzz_%.o $(FUZZ)/tests/fuzz/fuzz.o $(FUZZ)/libwrit.a
	@$(FUZZ_CC) $(FUZZ_FLAGS) -o $@ $(filter %.o,$^) \
		-Wl,--start-group $(filter %.a,$^) -Wl,--end-group $(CORE_LIBS) $(FUZZ_LIBS)

-include $(patsubst %.c,$(FUZZ)/%.d,$(filter %.c,$(C_FILES)))

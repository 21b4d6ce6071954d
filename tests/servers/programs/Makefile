# make OUT=FOLDER: gathers in FOLDER/programs all that the servers need at run time.

programs := $(OUT)/programs
copied := $(wildcard *.py *.js *.conf *.cfg *.lua *.sql)
compiled := glib_server uring_server tokio_server netty_server.jar
jars := $(patsubst %,/usr/share/java/netty-%.jar,common buffer resolver transport codec codec-http)

all: $(addprefix $(programs)/,$(copied) $(compiled))

$(programs):
	mkdir -p $@

$(addprefix $(programs)/,$(copied)): $(programs)/%: % | $(programs)
	cp $< $@

$(programs)/glib_server: library := glib-2.0
$(programs)/uring_server: library := liburing
# A tail call would take the function that stalls off the stack.
$(programs)/%_server: %_server.c http.h | $(programs)
	$(CC) -O2 -g -Wall -Wextra -fno-optimize-sibling-calls -o $@ $< $$(pkg-config --cflags --libs $(library))

# Cargo writes a lock file beside the manifest, so it works on a copy.
$(programs)/tokio_server: tokio_server.rs Cargo.toml | $(programs)
	mkdir -p $(OUT)/tokio
	cp $^ $(OUT)/tokio
	cd $(OUT)/tokio && cargo build --quiet --release --offline --target-dir target \
		--config 'source.debian.directory="/usr/share/cargo/registry"' \
		--config 'source.crates-io.replace-with="debian"'
	cp $(OUT)/tokio/target/release/tokio_server $@

$(programs)/netty_server.jar: NettyServer.java | $(programs)
	javac -g -d $(OUT)/netty -cp "$$(echo $(jars) | tr ' ' :)" $<
	echo 'Class-Path: $(jars)' >$(OUT)/netty.manifest
	jar --create --file $@ --manifest $(OUT)/netty.manifest --main-class NettyServer -C $(OUT)/netty .

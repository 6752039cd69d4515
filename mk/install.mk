# Installing from the checkout, and the Debian package.
# The daemon reads /etc/memwatch by itself. Under any other prefix, the unit names its config file.
SYSCONFDIR ?= $(if $(filter /usr /usr/local,$(PREFIX)),,$(PREFIX))/etc
CONFIG_OPTION = $(if $(filter /etc,$(SYSCONFDIR)),, --config $(SYSCONFDIR)/memwatch/memwatch.conf)
CONFIG_FOLDER = $(DESTDIR)$(SYSCONFDIR)/memwatch
INSTALLED_CONFIG = $(CONFIG_FOLDER)/memwatch.conf
ZSH_COMPLETIONS ?= share/zsh/site-functions

# Each entry is SOURCE:PLACE, with PLACE under PREFIX.
INSTALLED_DATA = \
	docs/memwatch.8:share/man/man8/memwatch.8 \
	packaging/completions/memwatch.bash:share/bash-completion/completions/memwatch \
	packaging/completions/memwatch.zsh:$(ZSH_COMPLETIONS)/_memwatch \
	packaging/completions/memwatch.fish:share/fish/vendor_completions.d/memwatch.fish \
	deploy/memwatch.service:lib/systemd/system/memwatch.service

.PHONY: install uninstall deb
install: $(BUILD)/memwatch ## Install under DESTDIR and PREFIX; an existing config file is kept
	install -D $< '$(DESTDIR)$(PREFIX)/bin/memwatch'
	for entry in $(INSTALLED_DATA); do \
		install -D -m 644 "$${entry%:*}" '$(DESTDIR)$(PREFIX)/'"$${entry#*:}" || exit; \
	done
	sed -i 's|/usr/bin/memwatch serve|$(PREFIX)/bin/memwatch serve$(CONFIG_OPTION)|' \
		'$(DESTDIR)$(PREFIX)/lib/systemd/system/memwatch.service'
	test -e '$(INSTALLED_CONFIG)' || install -D -m 644 deploy/memwatch.conf '$(INSTALLED_CONFIG)' || \
		echo 'Installed without $(INSTALLED_CONFIG): the daemon will use its defaults.'

uninstall: ## Remove what `make install` put there, but for a config file that was edited
	rm -f '$(DESTDIR)$(PREFIX)/bin/memwatch'
	for entry in $(INSTALLED_DATA); do rm -f '$(DESTDIR)$(PREFIX)/'"$${entry#*:}"; done
	if cmp -s deploy/memwatch.conf '$(INSTALLED_CONFIG)'; then \
		rm '$(INSTALLED_CONFIG)' && rmdir --ignore-fail-on-non-empty '$(CONFIG_FOLDER)'; \
	fi

deb: $(BUILD)/memwatch ## Build a Debian package in build/
	rm -rf $(BUILD)/package
	$(MAKE) -s install DESTDIR=$(BUILD)/package/debian/memwatch PREFIX=/usr \
		ZSH_COMPLETIONS=share/zsh/vendor-completions
	packaging/build-deb $(BUILD)/package $(VERSION)

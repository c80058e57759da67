AM_CPPFLAGS = -include config.h -I$(srcdir)/src $(DEPS_CFLAGS) $(LIBPQ_CFLAGS) \
	-DSYSCONFDIR='"$(sysconfdir)"' -DPKGDATADIR='"$(pkgdatadir)"'
AM_CFLAGS = -std=gnu11 -pthread $(WARN_CFLAGS) $(HARDEN_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed $(HARDEN_LDFLAGS)
LDADD = libweir.a $(DEPS_LIBS) $(LIBPQ_LIBS)

ARFLAGS = cr

bin_PROGRAMS = weir
weir_SOURCES = src/main.c

# Everything but main, so that the tests link the code that ships.
noinst_LIBRARIES = libweir.a

check_PROGRAMS =
EXTRA_PROGRAMS =
TESTS =
EXTRA_DIST =
CLEANFILES =

include src/sources.am
include src/admin/page.am
include tests/unit/unit.am
include tests/sim/sim.am
include tests/fuzz/fuzz.am
include tests/bench/bench.am
include tests/tests.am
include contrib/install.am

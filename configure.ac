AC_PREREQ([2.69])
AC_INIT([weir], [0.1.0])
AC_CONFIG_SRCDIR([src/base/time.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
AC_PROG_RANLIB

PKG_CHECK_MODULES([DEPS], [libmicrohttpd >= 0.9.75 gnutls libcurl >= 7.81 sqlite3 >= 3.37
                           libcrypto >= 3.0 glib-2.0 >= 2.72 jansson zlib])

AC_ARG_WITH([postgresql],
    [AS_HELP_STRING([--with-postgresql], [share gates and cache through PostgreSQL (default: if found)])],
    [], [with_postgresql=check])
have_postgresql=no
AS_IF([test "$with_postgresql" != no],
    [PKG_CHECK_MODULES([LIBPQ], [libpq], [have_postgresql=yes],
        [AS_IF([test "$with_postgresql" = yes], [AC_MSG_ERROR([--with-postgresql needs libpq])])])])
AS_IF([test "$have_postgresql" = yes], [AC_DEFINE([HAVE_POSTGRESQL], [1], [Built with libpq.])])
AM_CONDITIONAL([POSTGRESQL], [test "$have_postgresql" = yes])

dnl WEIR_TRY_FLAGS(VARIABLE, FLAGS): appends each flag that the toolchain takes without a warning.
AC_DEFUN([WEIR_TRY_FLAGS], [
    for flag in m4_normalize([$2]); do
        saved_CFLAGS=$CFLAGS
        CFLAGS="$CFLAGS -Werror $flag"
        AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <string.h>]])], [$1="$$1 $flag"])
        CFLAGS=$saved_CFLAGS
    done
    AC_SUBST([$1])])

WEIR_TRY_FLAGS([WARN_CFLAGS], [-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes
    -Wmissing-prototypes -Wpointer-arith -Wundef -Wvla -Wwrite-strings])
AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])

AC_ARG_ENABLE([hardening],
    [AS_HELP_STRING([--disable-hardening], [leave out the compiler's hardening flags])])
AS_IF([test "$enable_hardening" != no], [
    WEIR_TRY_FLAGS([HARDEN_CFLAGS], [-D_FORTIFY_SOURCE=2 -fstack-protector-strong
        -fstack-clash-protection -fcf-protection -fPIE])
    WEIR_TRY_FLAGS([HARDEN_LDFLAGS], [-pie -Wl,-z,relro -Wl,-z,now -Wl,-z,noexecstack])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

#include "base/error.h"

#include <errno.h>

GQuark error_domain(void)
{
    return g_quark_from_static_string("weir-error");
}

bool error_set(GError **error, ErrorCode code, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    g_propagate_error(error, g_error_new_valist(WEIR_ERROR, (int)code, format, arguments));
    va_end(arguments);
    return false;
}

bool error_set_errno(GError **error, const char *format, ...)
{
    int number = errno;
    bool no_space = number == ENOSPC || number == EDQUOT || number == EROFS || number == EFBIG;
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *what = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return error_set(error, no_space ? ERROR_NO_SPACE : ERROR_SYSTEM, "%s: %s", what,
                     g_strerror(number));
}

#include "lib/error.h"

static GQuark domain(void)
{
    return g_quark_from_static_string("statusbridge");
}

bool fail(GError **error, ErrorCode code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_propagate_error(error, g_error_new_valist(domain(), (int)code, format, args));
    va_end(args);
    return false;
}

bool fail_hint(GError **error, const char *format, ...)
{
    if (!error)
        return false;
    va_list args;
    va_start(args, format);
    g_autofree char *hint = g_strdup_vprintf(format, args);
    va_end(args);
    g_autofree char *cause = (*error)->message;
    (*error)->message = g_strconcat(cause, "; ", hint, NULL);
    return false;
}

bool error_is(const GError *error, ErrorCode code)
{
    return g_error_matches(error, domain(), (int)code);
}

#include "http/status.h"

bool status_is_cacheable_by_default(int status)
{
    return status == 200 || status == 203 || status == 204 || status == 300 || status == 301 ||
           status == 308 || status == 404 || status == 405 || status == 410 || status == 414 ||
           status == 501;
}

bool status_is_understood(int status)
{
    return (status >= 200 && status <= 205) || (status >= 300 && status <= 303) || status == 307 ||
           status == 308 || (status >= 400 && status <= 417) || status == 421 || status == 422 ||
           status == 426 || (status >= 500 && status <= 505);
}

bool status_is_partial(int status)
{
    return status == 206 || status == 304 || status == 412 || status == 416;
}

#include "proxy/evidence.h"

#include "base/bytes.h"
#include "http/gzip.h"

Evidence evidence_for_polling(const Entry *entry, const Settings *settings, GBytes **body)
{
    const Copy *copy = &entry->copy;

    if (!conditions_need_body(settings->poll_while) &&
        !conditions_need_body(settings->poll_until) && !conditions_need_body(settings->store_if))
        return (Evidence){copy->status, &copy->fields, text_of("")};
    *body = spool_peek(entry->body, gzip_is_used(&copy->fields), CONDITION_BODY_LIMIT);
    return (Evidence){copy->status, &copy->fields, text_in(*body)};
}

bool evidence_of_no_contact(const Answer *answer)
{
    Problem problem = answer->problem;

    return problem == PROBLEM_DNS || problem == PROBLEM_CONNECTION ||
           problem == PROBLEM_CONNECT_TIMEOUT || problem == PROBLEM_TLS ||
           problem == PROBLEM_CERTIFICATE || problem == PROBLEM_DESTINATION;
}

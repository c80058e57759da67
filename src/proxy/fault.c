#include "proxy/fault.h"

#include "policy/redaction.h"

static bool listens_beyond_loopback(const Config *config)
{
    for (guint i = 0; i < config->listen->len; i++)
        if (!((const Listen *)config->listen->pdata[i])->loopback)
            return true;
    return false;
}

Destination destination_of(const Config *config, const Origin *origin, MonoTime deadline)
{
    bool is_named =
        api_trusts(rulebook_api_of(config->rulebook, origin->host, origin->port), origin) ||
        config_tunnels(config, origin);

    return (Destination){origin, config->upstream_ca, config->upstream_proxy,
                         !is_named && listens_beyond_loopback(config), deadline};
}

Answer *fault_answer(const TransferResult *result, const Origin *origin, const GPtrArray *secrets)
{
    static const Problem problems[] = {
        [FAULT_DNS] = PROBLEM_DNS,
        [FAULT_CONNECTION] = PROBLEM_CONNECTION,
        [FAULT_FORBIDDEN] = PROBLEM_DESTINATION,
        [FAULT_LOOP] = PROBLEM_LOOP,
        [FAULT_CERTIFICATE] = PROBLEM_CERTIFICATE,
        [FAULT_TLS] = PROBLEM_TLS,
        [FAULT_TIMEOUT] = PROBLEM_TIMEOUT,
        [FAULT_INCOMPLETE] = PROBLEM_INCOMPLETE,
        [FAULT_PROTOCOL] = PROBLEM_PROTOCOL,
        [FAULT_LOCAL] = PROBLEM_INCOMPLETE,
    };
    g_autofree char *authority = origin_authority(origin);
    g_autofree char *detail = g_strdup(result->detail);
    Problem problem = problems[result->fault];

    if (secrets)
        redaction_mask(secrets, detail, strlen(detail));
    if (result->sent)
        return answer_problem(problem, "The request to %s was sent, and failed: %s.", authority,
                              detail);
    return answer_problem(problem == PROBLEM_TIMEOUT ? PROBLEM_CONNECT_TIMEOUT : problem,
                          "Nothing was sent to %s: %s.%s", authority, detail,
                          problem == PROBLEM_CERTIFICATE
                              ? " If it has a private authority, name that in \"upstream-ca\"."
                              : "");
}

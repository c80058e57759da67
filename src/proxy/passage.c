#include "proxy/passage.h"

#include "base/counters.h"
#include "base/log.h"
#include "net/acceptor.h"
#include "net/tunnel.h"
#include "proxy/fault.h"
#include "proxy/presenter.h"
#include "sys/clock.h"

typedef struct {
    GList link;
    Proxy *proxy;
    int fd;
    Origin target;
    Transfer *transfer;
} Passage;

static void on_connected(void *data, const TransferResult *result)
{
    g_autofree Passage *passage = data;
    Proxy *proxy = passage->proxy;

    g_queue_unlink(&proxy->passages, &passage->link);
    if (result->fault == FAULT_NONE) {
        counter_add(COUNTER_TUNNELS);
        tunnel_open(proxy->loop, &proxy->tunnels, passage->fd, result->fd);
        return;
    }
    g_autoptr(Answer) answer = fault_answer(result, &passage->target, NULL);
    g_autofree char *detail = answer_detail(answer);
    g_autofree char *response = presenter_format(answer);
    log_line("failed CONNECT: %s", detail);
    acceptor_dismiss(passage->fd, response);
}

static void connect_to_target(void *data)
{
    static const TransferEvents events = {.end = on_connected};
    Passage *passage = data;
    Dispatch *dispatch = passage->proxy->dispatch;
    const Config *config = dispatch_config(dispatch);
    Url root = {.origin = passage->target, .path = text_of("/")};
    Span timeout = rulebook_route(config->rulebook, &root)->settings.timeout;
    Destination to = destination_of(config, &passage->target, mono_add(clock_mono(), timeout));

    g_queue_push_tail_link(&passage->proxy->passages, &passage->link);
    passage->transfer = origin_connect(dispatch_origins(dispatch), &to, &events, passage);
}

void passage_open(Proxy *proxy, int fd, const Origin *target)
{
    Passage *passage = g_new(Passage, 1);

    *passage = (Passage){.link.data = passage, .proxy = proxy, .fd = fd, .target = *target};
    loop_post(proxy->loop, connect_to_target, passage);
}

void passages_close(Proxy *proxy)
{
    while (proxy->passages.head)
        transfer_abort(((Passage *)proxy->passages.head->data)->transfer, "weir is stopping");
    tunnels_close(&proxy->tunnels);
}

/* The status page. It is the same for every proxy, and draws itself from /_weir/status. */
#pragma once

char *page_html(void);

/* A Content-Security-Policy that allows the page's own style and script, and nothing else. */
char *page_security_policy(void);

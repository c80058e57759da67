/* The road to an origin, and what a client is told when it fails. */
#pragma once

#include "config/config.h"
#include "net/origin.h"
#include "proxy/answer.h"

Destination destination_of(const Config *config, const Origin *origin, MonoTime deadline);

/* `secrets` are masked in the detail, which may quote the origin. They may be NULL. */
Answer *fault_answer(const TransferResult *result, const Origin *origin, const GPtrArray *secrets);

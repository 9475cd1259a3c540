/* An IDxcResult that gives what the real library's gave in the server. */
#pragma once

#include "channel.h"
#include "dxc.h"

typedef struct {
    const ResultMethods *methods;
    volatile uint32_t references;
    Status status;
    uint32_t primary_kind, kinds_by_index[OUTPUT_KINDS];
    Blob *outputs[OUTPUT_KINDS], *names[OUTPUT_KINDS]; /* By kind. They are blobs of the real library. */
} Result;

/* Reads the rest of a message from the server. Returns NULL if that is damaged. */
Result *new_result(Utils *utils, Message *message);

bool is_same_id(const Id *one, const Id *other);
void release(void *object); /* It takes any object of DXC's, or NULL. */

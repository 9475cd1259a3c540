/* Messages to and from shaderlink's server, over connections that are kept for the next compile.
 *
 *     message = u32:size field*
 *     field   = u32:size byte*
 *
 * Numbers are little-endian. The first field of a message says what it is. server/engine_calls.py lists them. */
#pragma once

#include "system.h"

typedef struct {
    char *data;
    size_t size, capacity, position; /* The next field is read at `position`. */
    bool is_broken;                  /* Memory ran out, or a field was read that is not there. */
} Message;

typedef struct { const char *data; uint32_t size; } Field;

typedef struct { Connection connection; uint64_t state; bool was_kept; } Channel;

void put_field(Message *message, const void *data, size_t size);
void put_text(Message *message, const char *text);
Field take_field(Message *message);
uint32_t take_number(Message *message);
bool is_text(Field field, const char *text);

/* Sending empties the message for `put_field`, and receiving fills it for `take_field`. Free its `data` at the end. */
bool send_message(Channel *channel, Message *message);
bool receive_message(Channel *channel, Message *message);

/* Returns false if no server can be reached. Afterwards, keep a channel that still works, or drop one that failed. */
bool open_channel(Channel *channel);
void keep_channel(Channel *channel);
void drop_channel(Channel *channel);
void drop_all_kept(void); /* The caller must hold the lock. */

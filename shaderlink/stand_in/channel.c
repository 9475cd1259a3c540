#define _CRT_SECURE_NO_WARNINGS
#include "channel.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LARGEST_MESSAGE (1u << 30)
#define MOST_KEPT 64
#define SECONDS_BETWEEN_TRIES 30 /* A vain try to start a server costs more than a compile, so tries are rare. */

/* The lock guards these variables. They start afresh whenever `process_state` changes. */
static uint64_t state;
static char address[1024]; /* The name to connect to, a line break, and the word that the server greets with. */
static Connection kept[MOST_KEPT];
static int kept_count;
static time_t next_try;

static bool reserve(Message *message, size_t size) {
    if (!message->is_broken && size > message->capacity) {
        char *larger = size < LARGEST_MESSAGE ? realloc(message->data, 2 * size) : NULL;
        if (larger) message->data = larger, message->capacity = 2 * size;
        message->is_broken = !larger;
    }
    return !message->is_broken;
}

void put_field(Message *message, const void *data, size_t size) {
    size_t start = message->size ? message->size : 4; /* The size of the whole comes first. */
    if (!reserve(message, start + 4 + size)) return;
    memcpy(message->data + start, &(uint32_t){(uint32_t)size}, 4);
    if (size) memcpy(message->data + start + 4, data, size);
    message->size = start + 4 + size;
}

void put_text(Message *message, const char *text) { put_field(message, text, strlen(text)); }

Field take_field(Message *message) {
    uint32_t size = 0;
    size_t left = message->size - message->position;
    if (left >= 4) memcpy(&size, message->data + message->position, 4);
    message->is_broken |= left < 4 || size > left - 4;
    if (message->is_broken) return (Field){"", 0};
    message->position += 4 + size;
    return (Field){message->data + message->position - size, size};
}

uint32_t take_number(Message *message) {
    uint32_t number = 0;
    Field field = take_field(message);
    if (field.size == 4) memcpy(&number, field.data, 4);
    message->is_broken |= field.size != 4;
    return number;
}

bool is_text(Field field, const char *text) { return field.size == strlen(text) && !memcmp(field.data, text, field.size); }

bool send_message(Channel *channel, Message *message) {
    size_t size = message->size;
    message->size = 0;
    if (message->is_broken) return false;
    memcpy(message->data, &(uint32_t){(uint32_t)size - 4}, 4);
    return send_all(channel->connection, message->data, size);
}

bool receive_message(Channel *channel, Message *message) {
    uint32_t size;
    message->size = message->position = 0;
    if (!receive_all(channel->connection, &size, 4) || !reserve(message, size)) return false;
    if (!receive_all(channel->connection, message->data, size)) return false;
    message->size = size;
    return true;
}

/* The greeting shows that this is our server, and not another program that has taken its name since. */
static bool connect_and_greet(Channel *channel) {
    char name[sizeof address], *greeting = strchr(strcpy(name, address), '\n');
    if (!greeting) return false;
    *greeting++ = 0;
    if ((channel->connection = connect_to(name)) == NO_CONNECTION) return false;
    Message message = {0};
    bool is_ours = receive_message(channel, &message) && is_text(take_field(&message), greeting);
    free(message.data);
    if (!is_ours) disconnect(channel->connection);
    return is_ours;
}

void drop_all_kept(void) {
    while (kept_count) disconnect(kept[--kept_count]);
}

bool open_channel(Channel *channel) {
    const char *wish = getenv("SHADERLINK_SERVER");
    if (wish && !strcmp(wish, "0")) return false;
    channel->state = process_state();
    lock();
    if (state != channel->state) {
        drop_all_kept();
        state = channel->state, *address = 0, next_try = 0;
    }
    bool is_open = channel->was_kept = kept_count > 0;
    if (is_open) {
        channel->connection = kept[--kept_count];
    } else if (time(NULL) >= next_try) {
        is_open = connect_and_greet(channel) || (ask_for_address(address, sizeof address) && connect_and_greet(channel));
        if (!is_open) next_try = time(NULL) + SECONDS_BETWEEN_TRIES;
    }
    unlock();
    return is_open;
}

void keep_channel(Channel *channel) {
    lock();
    if (channel->state == state && kept_count < MOST_KEPT) kept[kept_count++] = channel->connection;
    else disconnect(channel->connection);
    unlock();
}

/* The kept connections lead to the same server, so they go too. Asking for the address again replaces a stuck server. */
void drop_channel(Channel *channel) {
    disconnect(channel->connection);
    lock();
    drop_all_kept();
    *address = 0;
    unlock();
}

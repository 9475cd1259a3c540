/* What the stand-in needs of the operating system. posix.c and windows.c each provide all of it. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A server that sends nothing for so long is stuck, since it sends a sign of life twice a second while it works. */
#define SILENCE_MILLISECONDS 5000

typedef intptr_t Connection;
#define NO_CONNECTION ((Connection)-1)

/* A path as the system spells it: bytes on POSIX, and UTF-16 on Windows. Its size is in bytes. */
typedef struct { const void *data; size_t size; } Path;

/* Loads the real library and its validator, once, and returns one of its functions. Returns NULL if that fails. */
void *real_function(const char *name);
/* Call these only after `real_function` has succeeded. The validator's path is empty if the library has none. */
Path real_library_path(void);
Path validator_path(void);

/* Runs shaderlink, which starts a server unless one is running, and puts what it prints into `text`. */
bool ask_for_address(char *text, size_t capacity);
/* A number that changes with the environment, and in a forked child. The process may then belong to another server. */
uint64_t process_state(void);

Connection connect_to(const char *address);
bool send_all(Connection connection, const void *data, size_t size);
bool receive_all(Connection connection, void *data, size_t size);
void disconnect(Connection connection);

void lock(void);
void unlock(void);
uint32_t add_atomically(volatile uint32_t *number, int change); /* Returns the sum. */
void *allocate_for_caller(size_t size); /* The caller frees it with CoTaskMemFree. */

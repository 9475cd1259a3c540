/* Stands between an engine's include handler and whoever compiles, and remembers each answer.
 *
 * A handler may keep state, so it must get each call once. If the server gives up halfway, the real library starts the
 * compile again. It then gets the remembered answers, and only its further questions reach the handler. */
#pragma once

#include <stdbool.h>

#include "dxc.h"

typedef struct Answer Answer;

typedef struct {
    const HandlerMethods *methods;
    Handler *engine; /* It is NULL if the engine gave none. */
    Utils *utils;
    Answer *answers; /* In the order in which they were given. */
} Includes;

/* The bytes and the code page of a source or of a handler's answer. */
Buffer buffer_of(Blob *blob);

Includes includes_over(Handler *engine, Utils *utils);
/* Starts another compile, which may get each answer again. Returns the handler to give to the real library. */
Handler *rewind_includes(Includes *includes);
void free_includes(Includes *includes);

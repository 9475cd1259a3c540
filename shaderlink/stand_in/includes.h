/* Stands between an engine's include handler and whoever compiles, and remembers each answer.
 *
 * A handler may keep state, so it must get each call once. If the server gives up halfway, the real library compiles,
 * and gets the remembered answers before the handler is called again. */
#pragma once

#include <stdbool.h>

#include "dxc.h"

typedef struct Answer Answer;

typedef struct {
    const HandlerMethods *methods;
    Handler *engine; /* It is NULL if the engine gave none. */
    Answer *answers; /* In the order in which they were given. */
} Includes;

Includes includes_over(Handler *engine);
/* Starts another compile, which may get each answer again. Returns the handler to give to the real library. */
Handler *rewind_includes(Includes *includes);
void free_includes(Includes *includes);

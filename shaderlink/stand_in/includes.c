#include "includes.h"

#include <stdlib.h>
#include <string.h>

#include "result.h"

struct Answer {
    Answer *next;
    Status status;
    Blob *blob;
    bool is_used; /* The compile that is under way has had it. */
    wchar_t name[];
};

static Status load(void *self, Word name, Blob **out) {
    Includes *includes = self;
    *out = NULL;
    if (!includes->engine) return STATUS_FAILED;
    Answer **place = &includes->answers;
    while (*place && ((*place)->is_used || wcscmp((*place)->name, name))) place = &(*place)->next;
    if (!*place) {
        size_t size = (wcslen(name) + 1) * sizeof(wchar_t);
        if (!(*place = calloc(1, sizeof(Answer) + size))) return STATUS_NO_MEMORY;
        memcpy((*place)->name, name, size);
        (*place)->status = includes->engine->methods->load(includes->engine, name, &(*place)->blob);
    }
    (*place)->is_used = true;
    if ((*out = (*place)->blob)) (*out)->methods->retain(*out);
    return (*place)->status;
}

static Status query(void *self, const Id *id, void *out) {
    bool is_known = is_same_id(id, &ID_UNKNOWN) || is_same_id(id, &ID_INCLUDE_HANDLER);
    *(void **)out = is_known ? self : NULL;
    return is_known ? STATUS_OK : STATUS_NO_INTERFACE;
}

/* It lives on the stack of one compile, so nothing counts its references. */
static uint32_t count_nothing(void *self) { return self != NULL; }

static const HandlerMethods METHODS = {query, count_nothing, count_nothing, load};

Includes includes_over(Handler *engine) { return (Includes){&METHODS, engine, NULL}; }

Handler *rewind_includes(Includes *includes) {
    for (Answer *each = includes->answers; each; each = each->next) each->is_used = false;
    return includes->answers ? (Handler *)includes : includes->engine;
}

void free_includes(Includes *includes) {
    for (Answer *each; (each = includes->answers); free(each)) {
        includes->answers = each->next;
        release(each->blob);
    }
}

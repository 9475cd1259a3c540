#include "includes.h"

#include <stdlib.h>
#include <string.h>

#include "result.h"

struct Answer {
    Answer *next;
    Status status;
    Blob *blob;
    bool is_used; /* The current try at the compile has been given this answer already. */
    wchar_t name[];
};

Buffer buffer_of(Blob *blob) {
    Buffer buffer = {blob->methods->data(blob), blob->methods->size(blob), CODE_PAGE_UNKNOWN};
    Blob *encoded = NULL;
    int is_known = 0;
    if (blob->methods->query(blob, &ID_BLOB_ENCODING, &encoded) >= 0) {
        encoded->methods->encoding(encoded, &is_known, &buffer.code_page);
        release(encoded);
    }
    if (!is_known) buffer.code_page = CODE_PAGE_UNKNOWN;
    return buffer;
}

/* DXC copies a text as soon as it gets it. So a handler may answer with a view of a buffer that its next call reuses,
 * and an answer that we keep must be a copy too. */
static Status load_copy(Includes *includes, Word name, Blob **copy) {
    Blob *original = NULL;
    Status status = includes->engine->methods->load(includes->engine, name, &original);
    if (status >= 0 && original) {
        Buffer text = buffer_of(original);
        status = includes->utils->methods->copied_blob(includes->utils, text.data, (uint32_t)text.size, text.code_page, copy);
    }
    release(original);
    return status;
}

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
        (*place)->status = load_copy(includes, name, &(*place)->blob);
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

/* This handler lives on the stack of one compile, so nothing counts its references. */
static uint32_t count_nothing(void *self) { return self != NULL; }

static const HandlerMethods METHODS = {query, count_nothing, count_nothing, load};

Includes includes_over(Handler *engine, Utils *utils) { return (Includes){&METHODS, engine, utils, NULL}; }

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

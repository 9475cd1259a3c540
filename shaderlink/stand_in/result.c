#include "result.h"

#include <stdlib.h>
#include <string.h>

bool is_same_id(const Id *one, const Id *other) { return !memcmp(one, other, sizeof(Id)); }

void release(void *object) {
    if (object) ((Unknown *)object)->methods->release(object);
}

static uint32_t retain_result(void *self) { return add_atomically(&((Result *)self)->references, 1); }

static uint32_t release_result(void *self) {
    Result *result = self;
    uint32_t left = add_atomically(&result->references, -1);
    if (left == 0) {
        for (int kind = 0; kind < OUTPUT_KINDS; kind++) release(result->outputs[kind]), release(result->names[kind]);
        free(result);
    }
    return left;
}

static Status query_result(void *self, const Id *id, void *out) {
    if (!out) return STATUS_NO_POINTER;
    bool is_known = is_same_id(id, &ID_UNKNOWN) || is_same_id(id, &ID_RESULT) || is_same_id(id, &ID_OPERATION_RESULT);
    *(void **)out = is_known ? self : NULL;
    return is_known ? (retain_result(self), STATUS_OK) : STATUS_NO_INTERFACE;
}

static Status get_status(void *self, Status *out) {
    return out ? (*out = ((Result *)self)->status, STATUS_OK) : STATUS_WRONG_ARGUMENT;
}

static int has_output(void *self, uint32_t kind) { return kind < OUTPUT_KINDS && ((Result *)self)->outputs[kind]; }

static Status get_output(void *self, uint32_t kind, const Id *id, void **out, Blob **name) {
    Result *result = self;
    if (!out || !has_output(self, kind)) return STATUS_WRONG_ARGUMENT;
    *out = NULL;
    if (name) *name = NULL;
    Blob *output = result->outputs[kind], *own_name = result->names[kind];
    Status status = output->methods->query(output, id, out);
    return status >= 0 && name && own_name ? own_name->methods->query(own_name, &ID_BLOB_WIDE, name) : status;
}

static Status get_if_present(void *self, uint32_t kind, const Id *id, Blob **out) {
    *out = NULL;
    return has_output(self, kind) ? get_output(self, kind, id, (void **)out, NULL) : STATUS_OK;
}

static uint32_t get_primary_kind(void *self) { return ((Result *)self)->primary_kind; }
static Status get_primary(void *self, Blob **out) { return get_if_present(self, get_primary_kind(self), &ID_BLOB, out); }
static Status get_errors(void *self, Blob **out) { return get_if_present(self, OUTPUT_ERRORS, &ID_BLOB_ENCODING, out); }

static uint32_t get_output_count(void *self) {
    uint32_t count = 0;
    for (uint32_t kind = 0; kind < OUTPUT_KINDS; kind++) count += (uint32_t)has_output(self, kind);
    return count;
}

static uint32_t get_kind_at(void *self, uint32_t index) {
    return index < OUTPUT_KINDS ? ((Result *)self)->kinds_by_index[index] : 0;
}

static const ResultMethods METHODS = {
    query_result, retain_result, release_result, get_status, get_primary, get_errors,
    has_output, get_output, get_output_count, get_kind_at, get_primary_kind,
};

static bool take_output(Result *result, Utils *utils, Message *message) {
    uint32_t kind = take_number(message), code_page = take_number(message);
    Field data = take_field(message), name = take_field(message);
    if (message->is_broken || kind >= OUTPUT_KINDS || result->outputs[kind]) return false;
    if (utils->methods->copied_blob(utils, data.data, data.size, code_page, &result->outputs[kind]) < 0) return false;
    return !name.size || utils->methods->copied_blob(utils, name.data, name.size, CODE_PAGE_WIDE, &result->names[kind]) >= 0;
}

Result *new_result(Utils *utils, Message *message) {
    Result *result = calloc(1, sizeof(Result));
    if (!result) return NULL;
    result->methods = &METHODS, result->references = 1;
    result->status = (Status)take_number(message);
    result->primary_kind = take_number(message);
    Field kinds = take_field(message);
    for (uint32_t index = 0; index < kinds.size && index < OUTPUT_KINDS; index++)
        result->kinds_by_index[index] = (unsigned char)kinds.data[index];
    bool is_whole = !message->is_broken;
    while (is_whole && message->position < message->size) is_whole = take_output(result, utils, message);
    return is_whole ? result : (release(result), NULL);
}

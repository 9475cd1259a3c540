/* A library that stands in for DXC's. `shaderlink wrap` builds it.
 *
 * It hands each compile to shaderlink's server. Everything else goes to the real library, which lies beside this one,
 * and so does any compile that the server does not answer. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "includes.h"
#include "installation.h"
#include "result.h"

#ifdef _WIN32
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

/* shaderlink looks for this text, so that it never takes a stand-in for the compiler. */
EXPORTED const char shaderlink_stand_in[] = MARK;

/* One object with two tables of methods, as the real compiler has. */
typedef struct {
    Compiler current;
    OldCompiler old;
    volatile uint32_t references;
    /* The engine has taken an interface such as IDxcLangExtensions, whose settings the server would not have. */
    volatile uint32_t may_be_configured;
    Compiler *real;
    OldCompiler *real_old;
    Utils *utils;
} StandIn;

static StandIn *from_old(void *self) { return (StandIn *)((char *)self - offsetof(StandIn, old)); }

/* The exchange with the server. */

/* DXC takes a text of no known code page for UTF-8, unless it opens with the byte-order mark of wide characters. */
static void put_as_utf8(Message *message, Utils *utils, Buffer text) {
    bool has_wide_mark = text.size >= 2 && !memcmp(text.data, "\xff\xfe", 2);
    if (text.code_page == CODE_PAGE_UTF8 || (text.code_page == CODE_PAGE_UNKNOWN && !has_wide_mark)) {
        put_field(message, text.data, text.size);
        return;
    }
    Blob *pinned = NULL, *utf8 = NULL;
    if (utils->methods->pinned_blob(utils, text.data, (uint32_t)text.size, text.code_page, &pinned) >= 0
        && utils->methods->as_utf8(utils, pinned, &utf8) >= 0)
        put_field(message, utf8->methods->data(utf8), utf8->methods->size(utf8));
    else
        message->is_broken = true;
    release(utf8), release(pinned);
}

/* Calls the handler for the file that a message names, and replaces the message with the handler's answer. */
static void answer_question(Message *message, Utils *utils, Includes *includes) {
    Field spelled = take_field(message);
    wchar_t *name = message->is_broken ? NULL : calloc(spelled.size + 2 * sizeof(wchar_t), 1);
    message->size = 0;
    message->is_broken |= !name;
    if (!name) return;
    memcpy(name, spelled.data, spelled.size);
    Blob *blob = NULL;
    Status status = includes->methods->load(includes, name, &blob);
    put_text(message, status >= 0 && blob ? "file" : "absent");
    if (status >= 0 && blob) put_as_utf8(message, utils, buffer_of(blob));
    release(blob);
    free(name);
}

typedef struct {
    const char *interface; /* One of the names in server/engine_calls.py. */
    Buffer source;
    Word *words;
    uint32_t count;
} Request;

static void put_request(Message *message, Utils *utils, const Request *request) {
    Path library = real_library_path(), validator = validator_path();
    put_text(message, "compile 1");
    put_field(message, library.data, library.size);
    put_field(message, validator.data, validator.size);
    put_text(message, request->interface);
    put_as_utf8(message, utils, request->source);
    for (uint32_t index = 0; index < request->count; index++) {
        Word word = request->words[index];
        if (word) put_field(message, word, wcslen(word) * sizeof(wchar_t));
        message->is_broken |= !word;
    }
}

/* Returns whether the server has answered. Its answer may be that the real library is to compile. */
static bool exchange(Channel *channel, Message *message, Utils *utils, Includes *includes, Result **result) {
    bool is_alive = send_message(channel, message);
    while (is_alive && receive_message(channel, message)) {
        Field kind = take_field(message);
        if (is_text(kind, "load")) {
            answer_question(message, utils, includes);
            is_alive = send_message(channel, message);
        } else if (is_text(kind, "note")) {
            Field note = take_field(message);
            fwrite(note.data, 1, note.size, stderr);
        } else if (!is_text(kind, "wait")) {
            if (is_text(kind, "done")) *result = new_result(utils, message);
            return true;
        }
    }
    return false;
}

/* Returns NULL if the real library is to compile. */
static Result *from_server(StandIn *compiler, const Request *request, Includes *includes) {
    Result *result = NULL;
    Channel channel = {.was_kept = true};
    /* A kept connection may lead to a server that has ended since. If one fails, a new connection gets a try. */
    for (bool is_answered = false; !is_answered && channel.was_kept;) {
        Message message = {0};
        put_request(&message, compiler->utils, request);
        if (message.is_broken || add_atomically(&compiler->may_be_configured, 0) || !open_channel(&channel)) {
            is_answered = true;
        } else {
            rewind_includes(includes);
            is_answered = exchange(&channel, &message, compiler->utils, includes, &result);
            (is_answered ? keep_channel : drop_channel)(&channel);
        }
        free(message.data);
    }
    return result;
}

/* IDxcCompiler3. */

static uint32_t retain_compiler(void *self) { return add_atomically(&((StandIn *)self)->references, 1); }

static uint32_t release_compiler(void *self) {
    StandIn *compiler = self;
    uint32_t left = add_atomically(&compiler->references, -1);
    if (left == 0) {
        release(compiler->utils), release(compiler->real_old), release(compiler->real);
        free(compiler);
    }
    return left;
}

static Status query_compiler(void *self, const Id *id, void *out) {
    StandIn *compiler = self;
    if (!out) return STATUS_NO_POINTER;
    bool is_old = is_same_id(id, &ID_COMPILER) || is_same_id(id, &ID_COMPILER2);
    if (is_old || is_same_id(id, &ID_COMPILER3) || is_same_id(id, &ID_UNKNOWN)) {
        *(void **)out = is_old ? (void *)&compiler->old : self;
        retain_compiler(self);
        return STATUS_OK;
    }
    Status status = compiler->real->methods->query(compiler->real, id, out);
    bool only_reads = is_same_id(id, &ID_VERSION_INFO) || is_same_id(id, &ID_VERSION_INFO2) || is_same_id(id, &ID_VERSION_INFO3);
    if (status >= 0 && !only_reads) add_atomically(&compiler->may_be_configured, 1);
    return status;
}

static Status compile(void *self, const Buffer *source, Word *words, uint32_t count, Handler *handler, const Id *id, void **out) {
    StandIn *compiler = self;
    Includes includes = includes_over(handler, compiler->utils);
    Status status = STATUS_OK;
    bool is_valid = source && source->data && words && out && (is_same_id(id, &ID_RESULT) || is_same_id(id, &ID_OPERATION_RESULT));
    if (!(is_valid && (*out = from_server(compiler, &(Request){"current", *source, words, count}, &includes))))
        status = compiler->real->methods->compile(compiler->real, source, words, count, rewind_includes(&includes), id, out);
    free_includes(&includes);
    return status;
}

static Status disassemble(void *self, const Buffer *container, const Id *id, void **out) {
    Compiler *real = ((StandIn *)self)->real;
    return real->methods->disassemble(real, container, id, out);
}

static const CompilerMethods METHODS = {query_compiler, retain_compiler, release_compiler, compile, disassemble};

/* IDxcCompiler and IDxcCompiler2. */

static void hand_over_pdb(Result *result, wchar_t **name, Blob **pdb) {
    Blob *own_name = result->outputs[OUTPUT_PDB] ? result->names[OUTPUT_PDB] : NULL;
    if (name && (*name = own_name ? allocate_for_caller(own_name->methods->size(own_name)) : NULL))
        memcpy(*name, own_name->methods->data(own_name), own_name->methods->size(own_name));
    if (pdb && (*pdb = result->outputs[OUTPUT_PDB])) (*pdb)->methods->retain(*pdb);
}

static Status compile_with_debug(OLD_COMPILE_PARAMETERS, wchar_t **pdb_name, Blob **pdb) {
    StandIn *compiler = from_old(self);
    Utils *utils = compiler->utils;
    Includes includes = includes_over(handler, utils);
    Arguments *all = NULL;
    Result *result = NULL;
    if (source && profile && out && (words || !count) && (defines || !define_count)
        && utils->methods->build_arguments(utils, name, entry, profile, words, count, defines, define_count, &all) >= 0) {
        Request request = {pdb ? "current" : "old without PDB", buffer_of(source), all->methods->words(all), all->methods->count(all)};
        result = from_server(compiler, &request, &includes);
        release(all);
    }
    Status status = STATUS_OK;
    if (result) {
        hand_over_pdb(result, pdb_name, pdb);
        *out = result;
    } else {
        status = compiler->real_old->methods->compile_with_debug(compiler->real_old, source, name, entry, profile, words,
            count, defines, define_count, rewind_includes(&includes), out, pdb_name, pdb);
    }
    free_includes(&includes);
    return status;
}

static Status compile_old(OLD_COMPILE_PARAMETERS) {
    return compile_with_debug(self, source, name, entry, profile, words, count, defines, define_count, handler, out, NULL, NULL);
}

static Status preprocess(void *self, Blob *source, Word name, Word *words, uint32_t count, const void *defines,
                         uint32_t define_count, Handler *handler, void **out) {
    OldCompiler *real = from_old(self)->real_old;
    return real->methods->preprocess(real, source, name, words, count, defines, define_count, handler, out);
}

static Status disassemble_old(void *self, Blob *container, Blob **out) {
    OldCompiler *real = from_old(self)->real_old;
    return real->methods->disassemble(real, container, out);
}

static Status query_old(void *self, const Id *id, void *out) { return query_compiler(from_old(self), id, out); }
static uint32_t retain_old(void *self) { return retain_compiler(from_old(self)); }
static uint32_t release_old(void *self) { return release_compiler(from_old(self)); }

static const OldCompilerMethods OLD_METHODS = {
    query_old, retain_old, release_old, compile_old, preprocess, disassemble_old, compile_with_debug,
};

/* The library's two functions. */

static Status create_real(void *allocator, const Id *class_id, const Id *id, void *out) {
    void *function = real_function(allocator ? "DxcCreateInstance2" : "DxcCreateInstance");
    if (!function) return STATUS_FAILED;
    if (allocator) return ((Status (*)(void *, const Id *, const Id *, void *))function)(allocator, class_id, id, out);
    return ((Status (*)(const Id *, const Id *, void *))function)(class_id, id, out);
}

static Status create(void *allocator, const Id *class_id, const Id *id, void **out) {
    StandIn *compiler = out && is_same_id(class_id, &CLASS_COMPILER) ? calloc(1, sizeof(StandIn)) : NULL;
    if (!compiler) return create_real(allocator, class_id, id, out);
    compiler->current.methods = &METHODS, compiler->old.methods = &OLD_METHODS, compiler->references = 1;
    bool is_whole = create_real(allocator, &CLASS_COMPILER, &ID_COMPILER3, &compiler->real) >= 0
        && compiler->real->methods->query(compiler->real, &ID_COMPILER2, &compiler->real_old) >= 0
        && create_real(allocator, &CLASS_UTILS, &ID_UTILS, &compiler->utils) >= 0;
    *out = NULL;
    Status status = is_whole ? query_compiler(compiler, id, out) : create_real(allocator, class_id, id, out);
    release_compiler(compiler);
    return status;
}

EXPORTED Status DxcCreateInstance(const Id *class_id, const Id *id, void **out) { return create(NULL, class_id, id, out); }

EXPORTED Status DxcCreateInstance2(void *allocator, const Id *class_id, const Id *id, void **out) {
    return create(allocator, class_id, id, out);
}

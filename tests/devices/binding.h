/* What both runners share. A binding is the argument CLASS:SPACE:REGISTER:STRIDE:FILE, where CLASS is b, t or u. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MOST_BINDINGS 16
#define CHECK(call) do { int status = (call); if (status) { fprintf(stderr, "%s: %#x\n", #call, status); exit(1); } } while (0)

struct binding {
    char kind;
    unsigned space, index, stride;
    const char *path;
    void *content, *mapped;
    size_t size;
};

static void *read_file(const char *path, size_t *size)
{
    FILE *file = fopen(path, "rb");
    CHECK(!file || fseek(file, 0, SEEK_END));
    void *content = malloc(*size = ftell(file));
    rewind(file);
    CHECK(fread(content, 1, *size, file) != *size || fclose(file));
    return content;
}

static struct binding read_binding(const char *word)
{
    struct binding read;
    int length = 0;
    CHECK(sscanf(word, "%c:%u:%u:%u:%n", &read.kind, &read.space, &read.index, &read.stride, &length) != 4);
    read.content = read_file(read.path = word + length, &read.size);
    return read;
}

static void write_back(const struct binding *bindings, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        FILE *file = fopen(bindings[i].path, "wb");
        CHECK(!file || fwrite(bindings[i].mapped, 1, bindings[i].size, file) != bindings[i].size || fclose(file));
    }
}

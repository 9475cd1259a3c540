/* Stands in for the `dxc` program, which no package has: one compile through libdxcompiler per process.
 * It takes DXC's arguments, -Fo OUTPUT and -MF DEPFILE. The library is named by DXC_LIBRARY. Linux only. */
#include <dlfcn.h>
#include <locale.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

typedef struct { uint32_t a; uint16_t b, c; uint8_t d[8]; } Guid;
typedef struct { const void *data; size_t size; uint32_t encoding; } Buffer;
#define CALL(type, object, slot, ...) ((type (*)())(*(void ***)(object))[slot])(object, ##__VA_ARGS__)

static const Guid COMPILER = {0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
static const Guid ICOMPILER = {0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
static const Guid UTILS = {0x6245d6af, 0x66e0, 0x48fd, {0x80, 0xb4, 0x4d, 0x27, 0x17, 0x96, 0x74, 0x8c}};
static const Guid IUTILS = {0x4605c4cb, 0x2019, 0x492a, {0xad, 0xa4, 0x65, 0xf2, 0x0b, 0xb7, 0xd6, 0x7f}};
static const Guid IRESULT = {0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};

static void *utils;
static FILE *depfile;

static void note(const wchar_t *path)
{
    for (; *path; path++)
        fprintf(depfile, *path == L' ' ? "\\%lc" : "%lc", (wint_t)*path);
}

static int load(void *self, const wchar_t *name, void **blob)
{
    uint32_t utf8 = 65001;
    int status = CALL(int, utils, 7, name, &utf8, blob);
    if (status == 0 && depfile) {
        fputc(' ', depfile);
        note(name);
    }
    return status;
}

static int refuse(void) { return 0x80004002; }
static int count(void) { return 1; }

static wchar_t *wide(const char *text)
{
    wchar_t *result = calloc(strlen(text) + 1, sizeof *result);
    mbstowcs(result, text, strlen(text) + 1);
    return result;
}

static void write_blob(void *blob, FILE *file) { fwrite(CALL(void *, blob, 3), 1, CALL(size_t, blob, 4), file); }

int main(int argc, char **argv)
{
    void *methods[] = {refuse, count, count, load}, *handler = methods, *compiler, *source, *result, *blob;
    int (*create)(const Guid *, const Guid *, void **) = dlsym(dlopen(getenv("DXC_LIBRARY"), RTLD_LAZY), "DxcCreateInstance");
    wchar_t **arguments = calloc(argc, sizeof *arguments);
    const char *output = NULL, *input = NULL;
    int used = 0, status = 1;
    setlocale(LC_ALL, "C.UTF-8");
    for (int i = 1; i < argc; i++) {
        if (!strcmp(argv[i], "-Fo"))
            output = argv[++i];
        else if (!strcmp(argv[i], "-MF"))
            depfile = fopen(argv[++i], "w");
        else if (strcmp(argv[i], "-nologo"))
            arguments[used++] = wide(input = argv[i]); /* the source comes last */
    }
    if (!create || !output || create(&COMPILER, &ICOMPILER, &compiler) || create(&UTILS, &IUTILS, &utils))
        return 2;
    if (depfile) {
        note(wide(output));
        fputc(':', depfile);
    }
    if (load(NULL, wide(input), &source))
        return 2;
    Buffer buffer = {CALL(void *, source, 3), CALL(size_t, source, 4), 65001};
    if (CALL(int, compiler, 3, &buffer, arguments, used, &handler, &IRESULT, &result) || CALL(int, result, 3, &status))
        return 2;
    CALL(int, result, status ? 5 : 4, &blob);
    write_blob(blob, status ? stderr : fopen(output, "wb"));
    return status != 0;
}

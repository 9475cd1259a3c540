/* Stands in for the `dxc` program, which no package has, and for an engine that loads DXC's library. Linux only.
 *
 *     runner ARGUMENTS             one compile. It takes DXC's arguments, -Fo OUTPUT and -MF DEPFILE
 *     runner --list FILE THREADS   many in one process. Each line of FILE has such arguments, with tabs between them
 *
 * The library is named by DXC_LIBRARY. With --list, it prints the seconds that each call of Compile took. */
#include <dlfcn.h>
#include <locale.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

typedef struct { uint32_t a; uint16_t b, c; uint8_t d[8]; } Guid;
typedef struct { const void *data; size_t size; uint32_t encoding; } Buffer;
#define CALL(type, object, slot, ...) ((type (*)())(*(void ***)(object))[slot])(object, ##__VA_ARGS__)

static const Guid COMPILER = {0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}};
static const Guid ICOMPILER = {0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}};
static const Guid UTILS = {0x6245d6af, 0x66e0, 0x48fd, {0x80, 0xb4, 0x4d, 0x27, 0x17, 0x96, 0x74, 0x8c}};
static const Guid IUTILS = {0x4605c4cb, 0x2019, 0x492a, {0xad, 0xa4, 0x65, 0xf2, 0x0b, 0xb7, 0xd6, 0x7f}};
static const Guid IRESULT = {0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}};

static int (*create)(const Guid *, const Guid *, void **);
static _Thread_local void *utils;
static FILE *depfile, *list;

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

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec + time.tv_nsec / 1e9;
}

static int compile(int argc, char **argv)
{
    void *methods[] = {refuse, count, count, load}, *handler = methods, *compiler, *source, *result, *blob;
    wchar_t **arguments = calloc(argc, sizeof *arguments);
    const char *output = NULL, *input = NULL;
    int used = 0, status = 1;
    for (int i = 0; i < argc; i++) {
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
    double started = now();
    if (CALL(int, compiler, 3, &buffer, arguments, used, &handler, &IRESULT, &result) || CALL(int, result, 3, &status))
        return 2;
    if (list)
        printf("%f\n", now() - started);
    CALL(int, result, status ? 5 : 4, &blob);
    FILE *file = status ? stderr : fopen(output, "wb");
    write_blob(blob, file);
    if (!status)
        fclose(file);
    CALL(int, blob, 2), CALL(int, result, 2), CALL(int, source, 2), CALL(int, utils, 2), CALL(int, compiler, 2);
    return status != 0;
}

static void *compile_lines(void *unused)
{
    for (char *line = NULL, *words[1024], *rest; getline(&line, &(size_t){0}, list) > 0; line = NULL) {
        int count = 0;
        for (char *word = strtok_r(line, "\t\n", &rest); word && count < 1024; word = strtok_r(NULL, "\t\n", &rest))
            words[count++] = word;
        compile(count, words);
    }
    return unused;
}

int main(int argc, char **argv)
{
    create = dlsym(dlopen(getenv("DXC_LIBRARY"), RTLD_LAZY), "DxcCreateInstance");
    setlocale(LC_ALL, "C.UTF-8");
    if (argc != 4 || strcmp(argv[1], "--list") || !(list = fopen(argv[2], "r")))
        return compile(argc - 1, argv + 1);
    pthread_t threads[atoi(argv[3])];
    for (int i = 0; i < atoi(argv[3]); i++)
        pthread_create(&threads[i], NULL, compile_lines, NULL);
    for (int i = 0; i < atoi(argv[3]); i++)
        pthread_join(threads[i], NULL);
}

/* The parts of DXC's dxcapi.h that the stand-in implements or calls, as C sees them.
 *
 * An object is a pointer to its table of methods. On a 64-bit system every method has the one calling convention. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <wchar.h>

typedef char only_64_bit_systems[sizeof(void *) == 8 ? 1 : -1];

typedef int32_t Status; /* An HRESULT. It is negative for a failure. */
#define STATUS_OK 0
#define STATUS_FAILED ((Status)0x80004005)
#define STATUS_NO_INTERFACE ((Status)0x80004002)
#define STATUS_NO_POINTER ((Status)0x80004003)
#define STATUS_NO_MEMORY ((Status)0x8007000E)
#define STATUS_WRONG_ARGUMENT ((Status)0x80070057)

enum { CODE_PAGE_UNKNOWN = 0, CODE_PAGE_UTF8 = 65001, CODE_PAGE_WIDE = sizeof(wchar_t) == 2 ? 1200 : 12000 };
enum { OUTPUT_ERRORS = 2, OUTPUT_PDB = 3, OUTPUT_KINDS = 32 };

typedef struct { uint32_t first; uint16_t second, third; uint8_t rest[8]; } Id;
typedef struct { const void *data; size_t size; uint32_t code_page; } Buffer;
typedef const wchar_t *Word;

static const Id
    CLASS_COMPILER = {0x73e22d93, 0xe6ce, 0x47f3, {0xb5, 0xbf, 0xf0, 0x66, 0x4f, 0x39, 0xc1, 0xb0}},
    CLASS_UTILS = {0x6245d6af, 0x66e0, 0x48fd, {0x80, 0xb4, 0x4d, 0x27, 0x17, 0x96, 0x74, 0x8c}},
    ID_UNKNOWN = {0x00000000, 0x0000, 0x0000, {0xc0, 0x00, 0x00, 0x00, 0x00, 0x00, 0x00, 0x46}},
    ID_UTILS = {0x4605c4cb, 0x2019, 0x492a, {0xad, 0xa4, 0x65, 0xf2, 0x0b, 0xb7, 0xd6, 0x7f}},
    ID_BLOB = {0x8ba5fb08, 0x5195, 0x40e2, {0xac, 0x58, 0x0d, 0x98, 0x9c, 0x3a, 0x01, 0x02}},
    ID_BLOB_ENCODING = {0x7241d424, 0x2646, 0x4191, {0x97, 0xc0, 0x98, 0xe9, 0x6e, 0x42, 0xfc, 0x68}},
    ID_BLOB_WIDE = {0xa3f84eab, 0x0faa, 0x497e, {0xa3, 0x9c, 0xee, 0x6e, 0xd6, 0x0b, 0x2d, 0x84}},
    ID_COMPILER = {0x8c210bf3, 0x011f, 0x4422, {0x8d, 0x70, 0x6f, 0x9a, 0xcb, 0x8d, 0xb6, 0x17}},
    ID_COMPILER2 = {0xa005a9d9, 0xb8bb, 0x4594, {0xb5, 0xc9, 0x0e, 0x63, 0x3b, 0xec, 0x4d, 0x37}},
    ID_COMPILER3 = {0x228b4687, 0x5a6a, 0x4730, {0x90, 0x0c, 0x97, 0x02, 0xb2, 0x20, 0x3f, 0x54}},
    ID_OPERATION_RESULT = {0xcedb484a, 0xd4e9, 0x445a, {0xb9, 0x91, 0xca, 0x21, 0xca, 0x15, 0x7d, 0xc2}},
    ID_RESULT = {0x58346cda, 0xdde7, 0x4497, {0x94, 0x61, 0x6f, 0x87, 0xaf, 0x5e, 0x06, 0x59}},
    ID_INCLUDE_HANDLER = {0x7f61fc7d, 0x950d, 0x467f, {0xb3, 0xe3, 0x3c, 0x02, 0xfb, 0x49, 0x18, 0x7c}},
    ID_VERSION_INFO = {0xb04f5b50, 0x2059, 0x4f12, {0xa8, 0xff, 0xa1, 0xe0, 0xcd, 0xe1, 0xcc, 0x7e}},
    ID_VERSION_INFO2 = {0xfb6904c4, 0x42f0, 0x4b62, {0x9c, 0x46, 0x98, 0x3a, 0xf7, 0xda, 0x7c, 0x83}},
    ID_VERSION_INFO3 = {0x5e13e843, 0x9d25, 0x473c, {0x9a, 0xd2, 0x03, 0xb2, 0xd0, 0xb4, 0x4b, 0x1e}};

#define UNKNOWN_METHODS \
    Status (*query)(void *self, const Id *id, void *out); \
    uint32_t (*retain)(void *self); \
    uint32_t (*release)(void *self)

typedef struct { UNKNOWN_METHODS; } UnknownMethods;
typedef struct { const UnknownMethods *methods; } Unknown;

typedef struct {
    UNKNOWN_METHODS;
    void *(*data)(void *self);
    size_t (*size)(void *self);
    Status (*encoding)(void *self, int *is_known, uint32_t *code_page); /* Only an IDxcBlobEncoding has this. */
} BlobMethods;
typedef struct { const BlobMethods *methods; } Blob;

typedef struct {
    UNKNOWN_METHODS;
    Status (*load)(void *self, Word name, Blob **out);
} HandlerMethods;
typedef struct { const HandlerMethods *methods; } Handler;

typedef struct {
    UNKNOWN_METHODS;
    Word *(*words)(void *self);
    uint32_t (*count)(void *self);
} ArgumentsMethods;
typedef struct { const ArgumentsMethods *methods; } Arguments;

typedef struct {
    UNKNOWN_METHODS;
    void *blob_from_blob;
    Status (*pinned_blob)(void *self, const void *data, uint32_t size, uint32_t code_page, Blob **out);
    void *move_to_blob;
    Status (*copied_blob)(void *self, const void *data, uint32_t size, uint32_t code_page, Blob **out);
    void *load_file, *stream_from_blob, *default_handler;
    Status (*as_utf8)(void *self, Blob *blob, Blob **out);
    void *as_wide, *container_part, *reflection;
    Status (*build_arguments)(void *self, Word name, Word entry, Word profile, Word *words, uint32_t count,
                              const void *defines, uint32_t define_count, Arguments **out);
} UtilsMethods;
typedef struct { const UtilsMethods *methods; } Utils;

/* IDxcResult, whose first three methods are those of IDxcOperationResult. */
typedef struct {
    UNKNOWN_METHODS;
    Status (*status)(void *self, Status *out);
    Status (*primary)(void *self, Blob **out);
    Status (*errors)(void *self, Blob **out);
    int (*has_output)(void *self, uint32_t kind);
    Status (*output)(void *self, uint32_t kind, const Id *id, void **out, Blob **name);
    uint32_t (*output_count)(void *self);
    uint32_t (*kind_at)(void *self, uint32_t index);
    uint32_t (*primary_kind)(void *self);
} ResultMethods;

/* IDxcCompiler2, whose first three methods are those of IDxcCompiler. */
#define OLD_COMPILE_PARAMETERS \
    void *self, Blob *source, Word name, Word entry, Word profile, Word *words, uint32_t count, const void *defines, \
    uint32_t define_count, Handler *handler, void **out
typedef struct {
    UNKNOWN_METHODS;
    Status (*compile)(OLD_COMPILE_PARAMETERS);
    Status (*preprocess)(void *self, Blob *source, Word name, Word *words, uint32_t count, const void *defines,
                         uint32_t define_count, Handler *handler, void **out);
    Status (*disassemble)(void *self, Blob *container, Blob **out);
    Status (*compile_with_debug)(OLD_COMPILE_PARAMETERS, wchar_t **pdb_name, Blob **pdb);
} OldCompilerMethods;
typedef struct { const OldCompilerMethods *methods; } OldCompiler;

/* IDxcCompiler3. */
typedef struct {
    UNKNOWN_METHODS;
    Status (*compile)(void *self, const Buffer *source, Word *words, uint32_t count, Handler *handler, const Id *id,
                      void **out);
    Status (*disassemble)(void *self, const Buffer *container, const Id *id, void **out);
} CompilerMethods;
typedef struct { const CompilerMethods *methods; } Compiler;

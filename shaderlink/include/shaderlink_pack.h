/* Finds a shader in a shaderlink pack. C99 or C++, no allocation. MIT licence.
 *
 *   pack   = "SLPK" u32:version u64:count record{count} key{count} data
 *   record = u64:key_offset u64:key_size u64:data_offset u64:data_size
 *   key    = name 0 (define 0 value 0)*
 *
 * Integers are little-endian and offsets count from the start of the pack. Records are sorted by the bytes of their
 * keys, and a key's defines by name. Equal shaders share their data, which is aligned to 16 bytes.
 */
#ifndef SHADERLINK_PACK_H
#define SHADERLINK_PACK_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SHADERLINK_PACK_VERSION 1

typedef struct shaderlink_define {
    const char *name;
    const char *value;
} shaderlink_define;

static inline uint64_t shaderlink__read(const unsigned char *bytes, int size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | bytes[size];
    return value;
}

/* Compares a word and its terminator with the front of a key. If they match, advances the key past the word. */
static inline int shaderlink__compare_word(const char *word, const unsigned char **key, size_t *left)
{
    size_t size = strlen(word) + 1;
    int order = memcmp(word, *key, size < *left ? size : *left);
    if (order != 0)
        return order;
    if (size > *left)
        return 1;
    *key += size;
    *left -= size;
    return 0;
}

/* Compares the wanted shader with a key, as strcmp would. The defines are taken in the order of their names, by a
 * search for the next one each time, since sorting them would need memory. */
static inline int shaderlink__compare(const char *name, const shaderlink_define *defines, size_t define_count,
                                      const unsigned char *key, size_t left)
{
    const char *previous = NULL;
    int order = shaderlink__compare_word(name, &key, &left);
    while (order == 0) {
        const shaderlink_define *next = NULL;
        size_t i;
        for (i = 0; i < define_count; i++) {
            if (defines[i].value && (!previous || strcmp(defines[i].name, previous) > 0) &&
                (!next || strcmp(defines[i].name, next->name) < 0))
                next = &defines[i];
        }
        if (!next)
            return left ? -1 : 0;
        previous = next->name;
        order = shaderlink__compare_word(next->name, &key, &left);
        if (order == 0)
            order = shaderlink__compare_word(next->value, &key, &left);
    }
    return order;
}

/* Returns the shader's bytes, which lie inside `pack`, and sets `*size`. Returns NULL if the shader is not there, or
 * if the pack is damaged or of another version. `defines` holds the permutation's values in any order; a macro that
 * the permutation leaves undefined is left out, or has a NULL value. */
static inline const void *shaderlink_pack_find(const void *pack, size_t pack_size, const char *name,
                                               const shaderlink_define *defines, size_t define_count, size_t *size)
{
    const unsigned char *bytes = (const unsigned char *)pack;
    uint64_t low = 0, high;
    if (pack_size < 16 || memcmp(bytes, "SLPK", 4) != 0 || shaderlink__read(bytes + 4, 4) != SHADERLINK_PACK_VERSION)
        return NULL;
    high = shaderlink__read(bytes + 8, 8);
    if (high > (pack_size - 16) / 32)
        return NULL;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        const unsigned char *record = bytes + 16 + 32 * middle;
        uint64_t key = shaderlink__read(record, 8), key_size = shaderlink__read(record + 8, 8);
        uint64_t data = shaderlink__read(record + 16, 8), data_size = shaderlink__read(record + 24, 8);
        int order;
        if (key > pack_size || key_size > pack_size - key || data > pack_size || data_size > pack_size - data)
            return NULL;
        order = shaderlink__compare(name, defines, define_count, bytes + key, (size_t)key_size);
        if (order == 0) {
            *size = (size_t)data_size;
            return bytes + data;
        }
        if (order < 0)
            high = middle;
        else
            low = middle + 1;
    }
    return NULL;
}

#endif

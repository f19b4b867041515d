/* Many small allocations that are freed together. One thread at a time. */
#pragma once

#include <glib.h>

typedef struct Arena Arena;

Arena *arena_new(void);
void arena_free(Arena *arena);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Arena, arena_free)

/* Frees everything allocated so far. */
void arena_clear(Arena *arena);

void *arena_alloc(Arena *arena, size_t size);
void *arena_copy(Arena *arena, const void *bytes, size_t size);

/* A terminated copy of the first `size` bytes. */
char *arena_strndup(Arena *arena, const char *text, size_t size);

/* Passes NULL through. */
char *arena_strdup(Arena *arena, const char *text);

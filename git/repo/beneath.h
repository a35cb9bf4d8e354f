/*
 * Files beneath a directory that a command may be changing at this moment. No call follows a link,
 * blocks on a FIFO or reads without bound. Paths are relative, and come from us, never from it.
 */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "base/strings.h"

/* A regular file, open for reading, or -1. Anything else is ERR_NOT_FOUND. */
MUST_USE int beneath_open(int top, const char *path, struct error *err);

MUST_USE int beneath_read(int top, const char *path, size_t max_bytes, struct buf *out,
                          struct error *err);

/* The same for an absolute path with no link in it. */
MUST_USE int beneath_read_path(const char *path, size_t max_bytes, struct buf *out,
                               struct error *err);

/* Like lstat(). False if there is nothing. */
bool beneath_stat(int top, const char *path, struct stat *out);

bool beneath_has(int top, const char *path);

/* Makes the directory and its parents, in place of any file or link that is in the way. */
MUST_USE int beneath_make_directory(int top, const char *path, struct error *err);

/* Replaces the file in one step. Makes its parents likewise. */
MUST_USE int beneath_write(int top, const char *path, struct span data, struct error *err);

/* Removes a file, if there is one. */
void beneath_remove(int top, const char *path);

/* Sets the time of the last modification, if there is such a file. */
void beneath_set_time(int top, const char *path, struct timespec time);

/*
 * Appends the paths of the files below `path`, "." for the top, and, unless `directories` is NULL,
 * of it and the directories below it. Only enters a directory if `enter` says so.
 */
MUST_USE int beneath_walk(int top, const char *path, bool (*enter)(const char *path),
                          struct strings *files, struct strings *directories, struct error *err);

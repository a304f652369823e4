#ifndef LARDER_EXTENSION_H
#define LARDER_EXTENSION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The numbers are those of backend.Kind. */
typedef enum {
  LARDER_NULL,
  LARDER_FALSE,
  LARDER_TRUE,
  LARDER_INTEGER,
  LARDER_STRING,
  LARDER_SERIALIZED,
} larder_kind;

/* A backend.Value. In an argument, text is PHP's. In a reply it lies in the
 * reply's room. If it does not fit there, text is NULL, and the caller makes
 * space and gives that and the overflow handle to larderCopyText. If it cannot,
 * it gives the handle to larderDropText. */
typedef struct {
  larder_kind kind;
  int64_t number;
  char *text;
  size_t length;
  uintptr_t overflow;
} larder_value;

/* What a call to Go answers. An error's message is the value's text. */
typedef struct {
  larder_value value;
  bool failed;
  char *room; /* what is left of the caller's buffer */
  size_t room_size;
} larder_reply;

void *larder_module(void);

#endif

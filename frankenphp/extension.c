/*
 * The classes of larder.stub.php. Each method parses its arguments, makes one
 * call to exports.go, and converts the reply.
 *
 * Go never calls PHP, not even to allocate: an exception, exit or a time limit
 * there would jump over Go's stack frames and hang the thread.
 */
#include <php.h>

#include <Zend/zend_attributes.h>
#include <Zend/zend_exceptions.h>
#include <ext/spl/spl_exceptions.h>
#include <pthread.h>

#include "_cgo_export.h"
#include "extension.h"

/* The version of the classes' interface, which the Composer package checks. */
#define LARDER_INTERFACE_VERSION "1"

/* Objects */

/* A Cache or a Load. */
typedef struct {
  uintptr_t handle; /* a cgo.Handle, or 0 */
  zend_object std;
} larder_object;

static zend_class_entry *cache_class, *load_class, *exception_class;
static zend_object_handlers handlers;

/* Go's runtime does not survive fork: a call in the child could hang. */
static bool forked;

static void note_fork(void) { forked = true; }

static larder_object *object_of(zend_object *object) {
  return (larder_object *)((char *)object - XtOffsetOf(larder_object, std));
}

static uintptr_t handle_of(zval *object) {
  return object ? object_of(Z_OBJ_P(object))->handle : 0;
}

static zend_object *create_object(zend_class_entry *class) {
  larder_object *object = zend_object_alloc(sizeof(larder_object), class);
  zend_object_std_init(&object->std, class);
  object->std.handlers = &handlers;
  return &object->std;
}

static zend_function *refuse_new(zend_object *object) {
  zend_throw_error(NULL, "%s cannot be made with new", ZSTR_VAL(object->ce->name));
  return NULL;
}

/* Unlike a destructor, this also runs after exit and after a fatal error. */
static void free_object(zend_object *object) {
  uintptr_t handle = object_of(object)->handle;
  if (object->ce == load_class && handle != 0 && !forked) {
    larderAbandon(handle);
  }
  zend_object_std_dtor(object);
}

/* Arguments */

static GoString go_string(zend_string *s) { return (GoString){ZSTR_VAL(s), ZSTR_LEN(s)}; }

static void free_list(GoSlice *list) {
  if (list->data != NULL) {
    efree(list->data);
  }
}

#define LIST(name) __attribute__((cleanup(free_list))) GoSlice name = {0}

static void *reserve(GoSlice *list, HashTable *array, size_t item_size) {
  list->len = list->cap = zend_hash_num_elements(array);
  list->data = list->len > 0 ? safe_emalloc(list->len, item_size, 0) : NULL;
  return list->data;
}

static bool to_strings(GoSlice *list, HashTable *array) {
  GoString *next = reserve(list, array, sizeof(GoString));
  zval *item;
  ZEND_HASH_FOREACH_VAL(array, item) {
    ZVAL_DEREF(item);
    if (Z_TYPE_P(item) != IS_STRING) {
      zend_type_error("keys and tags must be strings");
      return false;
    }
    *next++ = go_string(Z_STR_P(item));
  }
  ZEND_HASH_FOREACH_END();
  return true;
}

static bool to_value(larder_value *value, zval *from) {
  ZVAL_DEREF(from);
  if (Z_TYPE_P(from) == IS_LONG) {
    *value = (larder_value){.kind = LARDER_INTEGER, .number = Z_LVAL_P(from)};
    return true;
  }
  bool serialized = Z_TYPE_P(from) == IS_ARRAY;
  zval *text = serialized ? zend_hash_index_find(Z_ARRVAL_P(from), 0) : from;
  if (text == NULL || Z_TYPE_P(text) != IS_STRING) {
    zend_type_error("a value must be an int, a string, or a list of one serialized string");
    return false;
  }
  *value = (larder_value){
      .kind = serialized ? LARDER_SERIALIZED : LARDER_STRING,
      .text = Z_STRVAL_P(text),
      .length = Z_STRLEN_P(text),
  };
  return true;
}

static bool to_values(GoSlice *list, HashTable *array) {
  larder_value *next = reserve(list, array, sizeof(larder_value));
  zval *item;
  ZEND_HASH_FOREACH_VAL(array, item) {
    if (!to_value(next++, item)) {
      return false;
    }
  }
  ZEND_HASH_FOREACH_END();
  return true;
}

#define REQUIRE(condition)                                                                         \
  if (!(condition)) {                                                                              \
    RETURN_THROWS();                                                                               \
  }

#define PARSE(...) REQUIRE(zend_parse_parameters(ZEND_NUM_ARGS(), __VA_ARGS__) == SUCCESS)

/* Replies */

static zend_string *text_of(larder_value *value) {
  if (value->text != NULL) {
    return zend_string_init(value->text, value->length, false);
  }
  zend_string *text = zend_string_alloc(value->length, false);
  larderCopyText(value->overflow, ZSTR_VAL(text));
  value->overflow = 0;
  ZSTR_VAL(text)[value->length] = '\0';
  return text;
}

static void from_value(zval *to, larder_value *value) {
  switch (value->kind) {
  case LARDER_NULL:
    ZVAL_NULL(to);
    return;
  case LARDER_FALSE:
  case LARDER_TRUE:
    ZVAL_BOOL(to, value->kind == LARDER_TRUE);
    return;
  case LARDER_INTEGER:
    ZVAL_LONG(to, value->number);
    return;
  case LARDER_STRING:
    ZVAL_STR(to, text_of(value));
    return;
  case LARDER_SERIALIZED:
    array_init(to);
    add_next_index_str(to, text_of(value));
    add_next_index_long(to, value->number);
    return;
  }
}

/* When an allocation passes memory_limit, older releases of PHP jump out of it.
 * Newer ones only note it, but end the whole process if allocations go on for
 * long. Either way, Go must forget the texts that will never be copied. */
#ifndef ZEND_HAS_OOM
#define ZEND_HAS_OOM() false
#endif

static void drop_texts(larder_value *values, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (values[i].overflow != 0) {
      larderDropText(values[i].overflow);
    }
  }
}

static void from_long_value(zval *to, larder_value *value) {
  zend_try { from_value(to, value); }
  zend_catch {
    drop_texts(value, 1);
    zend_bailout();
  }
  zend_end_try();
}

static void from_values(zval *to, larder_value *values, size_t count) {
  zend_try {
    array_init_size(to, count);
    for (size_t i = 0; i < count && !ZEND_HAS_OOM(); i++) {
      zval item;
      from_value(&item, &values[i]);
      add_next_index_zval(to, &item);
    }
    drop_texts(values, count);
  }
  zend_catch {
    drop_texts(values, count);
    zend_bailout();
  }
  zend_end_try();
}

static bool may_call_go(void) {
  if (forked) {
    zend_throw_exception(exception_class,
                         "larder: the cache cannot be used in a child of pcntl_fork(); "
                         "start a new process instead",
                         0);
  }
  return !forked;
}

static bool take_reply(zval *return_value, larder_reply *reply) {
  if (reply->value.overflow == 0) {
    from_value(return_value, &reply->value);
  } else {
    from_long_value(return_value, &reply->value);
  }
  if (reply->failed) {
    zend_throw_exception(exception_class, Z_STRVAL_P(return_value), 0);
    zval_ptr_dtor(return_value);
    ZVAL_NULL(return_value);
  }
  return !reply->failed;
}

/* Calls Go, and makes its reply the return value or an exception. The room
 * lasts until the method returns. */
#define CALL(function, ...)                                                                        \
  REQUIRE(may_call_go());                                                                          \
  char room[8192];                                                                                 \
  larder_reply reply = {.room = room, .room_size = sizeof room};                                   \
  function(&reply, __VA_ARGS__);                                                                   \
  REQUIRE(take_reply(return_value, &reply))

/* Is CALL for a function that replies with a handle or null, and returns an
 * object for the handle. The object is made first: if that passed memory_limit
 * afterwards, nothing would end the load, and its key would stay taken. */
#define CALL_FOR_OBJECT(class, function, ...)                                                      \
  __attribute__((cleanup(zval_ptr_dtor))) zval object;                                             \
  object_init_ex(&object, class);                                                                  \
  CALL(function, __VA_ARGS__);                                                                     \
  if (Z_TYPE_P(return_value) == IS_LONG) {                                                         \
    object_of(Z_OBJ(object))->handle = Z_LVAL_P(return_value);                                     \
    RETVAL_COPY(&object);                                                                          \
  }

#define THIS handle_of(ZEND_THIS)

/* Cache */

static PHP_METHOD(Cache, open) {
  zend_string *config;
  PARSE("S", &config);
  CALL_FOR_OBJECT(cache_class, larderOpen, go_string(config));
}

/* The four hottest methods parse their arguments with PHP's inline macros. */

static PHP_METHOD(Cache, get) {
  zend_string *key;
  zend_long known;
  ZEND_PARSE_PARAMETERS_START(2, 2)
  Z_PARAM_STR(key)
  Z_PARAM_LONG(known)
  ZEND_PARSE_PARAMETERS_END();
  CALL(larderGet, THIS, go_string(key), known);
}

static PHP_METHOD(Cache, lookup) {
  zend_string *key;
  zend_long known;
  double fresh;
  zval *due;
  ZEND_PARSE_PARAMETERS_START(4, 4)
  Z_PARAM_STR(key)
  Z_PARAM_LONG(known)
  Z_PARAM_DOUBLE(fresh)
  Z_PARAM_ZVAL(due)
  ZEND_PARSE_PARAMETERS_END();
  GoUint64 version = 0;
  CALL(larderLookup, THIS, go_string(key), known, fresh, &version);
  ZEND_TRY_ASSIGN_REF_LONG(due, version);
}

static PHP_METHOD(Cache, put) {
  zend_string *key;
  zval *given;
  double ttl;
  HashTable *tag_array;
  ZEND_PARSE_PARAMETERS_START(4, 4)
  Z_PARAM_STR(key)
  Z_PARAM_ZVAL(given)
  Z_PARAM_DOUBLE(ttl)
  Z_PARAM_ARRAY_HT(tag_array)
  ZEND_PARSE_PARAMETERS_END();
  larder_value value;
  LIST(tags);
  REQUIRE(to_value(&value, given) && to_strings(&tags, tag_array));
  CALL(larderPut, THIS, go_string(key), &value, ttl, tags);
}

static PHP_METHOD(Cache, increment) {
  zend_string *key;
  zend_long by;
  HashTable *tag_array;
  ZEND_PARSE_PARAMETERS_START(3, 3)
  Z_PARAM_STR(key)
  Z_PARAM_LONG(by)
  Z_PARAM_ARRAY_HT(tag_array)
  ZEND_PARSE_PARAMETERS_END();
  LIST(tags);
  REQUIRE(to_strings(&tags, tag_array));
  CALL(larderIncrement, THIS, go_string(key), by, tags);
}

static PHP_METHOD(Cache, getMany) {
  HashTable *key_array;
  PARSE("h", &key_array);
  LIST(keys);
  LIST(values);
  REQUIRE(to_strings(&keys, key_array));
  larder_value *found = reserve(&values, key_array, sizeof(larder_value));
  CALL(larderGetMany, THIS, keys, values);
  from_values(return_value, found, values.len);
}

static PHP_METHOD(Cache, take) {
  zend_string *key;
  PARSE("S", &key);
  CALL(larderTake, THIS, go_string(key));
}

static PHP_METHOD(Cache, putMany) {
  HashTable *key_array, *value_array, *tag_array;
  double ttl;
  PARSE("hhdh", &key_array, &value_array, &ttl, &tag_array);
  LIST(keys);
  LIST(values);
  LIST(tags);
  REQUIRE(to_strings(&keys, key_array) && to_values(&values, value_array) &&
          to_strings(&tags, tag_array));
  CALL(larderPutMany, THIS, keys, values, ttl, tags);
}

static PHP_METHOD(Cache, add) {
  zend_string *key;
  zval *given;
  double ttl;
  HashTable *tag_array;
  bool pinned;
  PARSE("Szdhb", &key, &given, &ttl, &tag_array, &pinned);
  larder_value value;
  LIST(tags);
  REQUIRE(to_value(&value, given) && to_strings(&tags, tag_array));
  CALL(larderAdd, THIS, go_string(key), &value, ttl, tags, pinned);
}

static PHP_METHOD(Cache, touch) {
  zend_string *key;
  double ttl;
  PARSE("Sd", &key, &ttl);
  CALL(larderTouch, THIS, go_string(key), ttl);
}

static PHP_METHOD(Cache, delete) {
  zend_string *key;
  PARSE("S", &key);
  CALL(larderDelete, THIS, go_string(key));
}

static PHP_METHOD(Cache, invalidate) {
  HashTable *tag_array;
  PARSE("h", &tag_array);
  LIST(tags);
  REQUIRE(to_strings(&tags, tag_array));
  CALL(larderInvalidate, THIS, tags);
}

static PHP_METHOD(Cache, flush) {
  ZEND_PARSE_PARAMETERS_NONE();
  CALL(larderFlush, THIS);
}

static PHP_METHOD(Cache, lock) {
  zend_string *name, *owner;
  double ttl, wait;
  PARSE("SSdd", &name, &owner, &ttl, &wait);
  CALL(larderLock, THIS, go_string(name), go_string(owner), ttl, wait);
}

static PHP_METHOD(Cache, lockOwner) {
  zend_string *name;
  PARSE("S", &name);
  CALL(larderLockOwner, THIS, go_string(name));
}

static PHP_METHOD(Cache, extendLock) {
  zend_string *name, *owner;
  double ttl;
  PARSE("SSd", &name, &owner, &ttl);
  CALL(larderExtendLock, THIS, go_string(name), go_string(owner), ttl);
}

static PHP_METHOD(Cache, unlock) {
  zend_string *name, *owner;
  PARSE("SS!", &name, &owner);
  CALL(larderUnlock, THIS, go_string(name), go_string(owner ? owner : ZSTR_EMPTY_ALLOC()),
       owner == NULL);
}

static PHP_METHOD(Cache, load) {
  zend_string *key;
  HashTable *tag_array;
  zval *parent;
  zend_long due;
  double stale;
  PARSE("ShO!ld", &key, &tag_array, &parent, load_class, &due, &stale);
  LIST(tags);
  REQUIRE(to_strings(&tags, tag_array));
  CALL_FOR_OBJECT(load_class, larderLoad, THIS, go_string(key), tags, handle_of(parent), due,
                  stale);
}

static PHP_METHOD(Cache, interval) {
  zend_string *key;
  HashTable *tag_array;
  zval *parent;
  double every;
  bool missing;
  PARSE("ShO!db", &key, &tag_array, &parent, load_class, &every, &missing);
  LIST(tags);
  REQUIRE(to_strings(&tags, tag_array));
  CALL_FOR_OBJECT(load_class, larderInterval, THIS, go_string(key), tags, handle_of(parent), every,
                  missing);
}

/* Load */

static PHP_METHOD(Load, await) {
  ZEND_PARSE_PARAMETERS_NONE();
  CALL(larderAwait, THIS);
}

static PHP_METHOD(Load, commit) {
  zval *given;
  double ttl;
  PARSE("zd", &given, &ttl);
  larder_value value;
  REQUIRE(to_value(&value, given));
  CALL(larderCommit, THIS, &value, ttl);
}

static PHP_METHOD(Load, fail) {
  zend_string *reason;
  PARSE("S", &reason);
  CALL(larderFail, THIS, go_string(reason));
}

/* Registration. The methods check their own arguments, so PHP needs to know
 * only which one is a reference and which one is secret. */

// clang-format off
ZEND_BEGIN_ARG_INFO_EX(by_value, 0, 0, 0)
  ZEND_ARG_VARIADIC_INFO(0, arguments)
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_INFO_EX(open_arguments, 0, 0, 1)
  ZEND_ARG_INFO(0, config)
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_INFO_EX(lookup_arguments, 0, 0, 4)
  ZEND_ARG_INFO(0, key)
  ZEND_ARG_INFO(0, known)
  ZEND_ARG_INFO(0, fresh)
  ZEND_ARG_INFO(1, due)
ZEND_END_ARG_INFO()

static const zend_function_entry cache_methods[] = {
  PHP_ME(Cache, open, open_arguments, ZEND_ACC_PUBLIC | ZEND_ACC_STATIC)
  PHP_ME(Cache, get, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, lookup, lookup_arguments, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, getMany, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, take, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, put, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, putMany, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, add, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, increment, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, touch, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, delete, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, invalidate, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, flush, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, lock, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, lockOwner, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, extendLock, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, unlock, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, load, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Cache, interval, by_value, ZEND_ACC_PUBLIC)
  PHP_FE_END
};

static const zend_function_entry load_methods[] = {
  PHP_ME(Load, await, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Load, commit, by_value, ZEND_ACC_PUBLIC)
  PHP_ME(Load, fail, by_value, ZEND_ACC_PUBLIC)
  PHP_FE_END
};
// clang-format on

static zend_class_entry *register_class(const char *name, const zend_function_entry *methods) {
  zend_class_entry entry;
  INIT_CLASS_ENTRY_EX(entry, name, strlen(name), methods);
  zend_class_entry *class = zend_register_internal_class(&entry);
  class->ce_flags |= ZEND_ACC_FINAL | ZEND_ACC_NO_DYNAMIC_PROPERTIES | ZEND_ACC_NOT_SERIALIZABLE;
  class->create_object = create_object;
  return class;
}

static PHP_MINIT_FUNCTION(larder) {
  handlers = std_object_handlers;
  handlers.offset = XtOffsetOf(larder_object, std);
  handlers.free_obj = free_object;
  handlers.get_constructor = refuse_new;
  handlers.clone_obj = NULL;
  cache_class = register_class("Larder\\Extension\\Cache", cache_methods);
  load_class = register_class("Larder\\Extension\\Load", load_methods);

  /* The configuration may hold Redis's password, so stack traces leave it out. */
  zend_function *open = zend_hash_str_find_ptr(&cache_class->function_table, ZEND_STRL("open"));
  zend_add_parameter_attribute(open, 0, zend_ce_sensitive_parameter->name, 0);

  zend_class_entry entry;
  INIT_CLASS_ENTRY(entry, "Larder\\Extension\\CacheException", NULL);
  exception_class = zend_register_internal_class_ex(&entry, spl_ce_RuntimeException);
  exception_class->ce_flags |= ZEND_ACC_FINAL;

  return pthread_atfork(NULL, NULL, note_fork) == 0 ? SUCCESS : FAILURE;
}

static PHP_MSHUTDOWN_FUNCTION(larder) {
  if (!forked) {
    larderCloseAll();
  }
  return SUCCESS;
}

static zend_module_entry module = {
    STANDARD_MODULE_HEADER,
    .name = "larder",
    .module_startup_func = PHP_MINIT(larder),
    .module_shutdown_func = PHP_MSHUTDOWN(larder),
    .version = LARDER_INTERFACE_VERSION,
    STANDARD_MODULE_PROPERTIES,
};

void *larder_module(void) { return &module; }

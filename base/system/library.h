/*
 * A table of the functions of a shared library that is loaded only when it is needed. Its user
 * lists them in a macro, as FUNCTIONS(EACH) EACH(init) EACH(bye), and defines LIBRARY_SYMBOL(name)
 * to give each its full name, as gnutls_##name.
 */
#pragma once

#include <dlfcn.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): a member's name takes none */

/* FUNCTIONS(LIBRARY_MEMBER) declares them in a struct. */
#define LIBRARY_MEMBER(name) __typeof__(LIBRARY_SYMBOL(name)) *name;

/* Fills such a struct from the library in `file`. If it gives false, dlerror() says why. */
#define LIBRARY_LOAD(file, FUNCTIONS, table)     \
    __extension__({                              \
        __typeof__(table) table_ = (table);      \
        void *library_ = dlopen(file, RTLD_NOW); \
        library_ FUNCTIONS(LIBRARY_FIND_);       \
    })

#define LIBRARY_FIND_(name) \
    &&(table_->name =       \
           (__typeof__(table_->name))dlsym(library_, LIBRARY_QUOTE_(LIBRARY_SYMBOL(name))))
#define LIBRARY_QUOTE_(symbol) LIBRARY_QUOTED_(symbol)
#define LIBRARY_QUOTED_(symbol) #symbol

/* NOLINTEND(bugprone-macro-parentheses) */

// Assertions that name the failing line and the library's last message.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition)                                                                       \
    do {                                                                                       \
        if (!(condition)) {                                                                    \
            fprintf(stderr, "%s:%d: %s (%s)\n", __FILE__, __LINE__, #condition, mw_last_error()); \
            exit(1);                                                                           \
        }                                                                                      \
    } while (0)
#define OK(call) CHECK((call) == MW_OK)
#define FAILS(call, status, words) CHECK((call) == (status) && strstr(mw_last_error(), words))
#define TEXT(literal) (literal), strlen(literal)

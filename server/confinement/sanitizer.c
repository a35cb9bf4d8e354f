#include "server/confinement/sanitizer.h"

#include <dlfcn.h>
#include <string.h>

#include "base/home.h"

#define LOG_PATH "log_path="

bool sanitizer_is_linked(void)
{
    return dlsym(RTLD_DEFAULT, "__sanitizer_set_report_path") != NULL;
}

void sanitizer_list_logs(struct strings *out)
{
    static const char *const variables[] = {"ASAN_OPTIONS", "TSAN_OPTIONS", "UBSAN_OPTIONS"};
    for (size_t i = 0; i < COUNT(variables); i++) {
        const char *options = setting_of(variables[i]);
        const char *found = options ? strstr(options, LOG_PATH) : NULL;
        if (!found)
            continue;
        const char *path = found + strlen(LOG_PATH);
        strings_add_span(out, (struct span){path, strcspn(path, ":, ")});
    }
}

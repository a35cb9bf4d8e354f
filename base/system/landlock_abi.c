#include "base/system/landlock_abi.h"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define ASK_VERSION 1
#define RULE_PATH_BENEATH 1

#define ABI_REFER 2
#define ABI_TRUNCATE 3
#define ABI_IOCTL_DEV 5

#define FS_REFER (1U << 13)
#define FS_FOR_FILES \
    (FS_EXECUTE | FS_WRITE_FILE | FS_READ_FILE | FS_TRUNCATE | FS_IOCTL_DEV | FS_RESOLVE_UNIX)

struct landlock_handled {
    uint64_t files;
    uint64_t network;
    uint64_t scopes;
};

struct __attribute__((packed)) path_rule {
    uint64_t rights;
    int32_t fd;
};

int landlock_abi(void)
{
    return (int)syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_VERSION);
}

static uint64_t known_rights(int abi)
{
    return FS_ALL & ~(abi < ABI_REFER ? FS_REFER : 0U) & ~(abi < ABI_TRUNCATE ? FS_TRUNCATE : 0U) &
           ~(abi < ABI_IOCTL_DEV ? FS_IOCTL_DEV : 0U) &
           ~(abi < LANDLOCK_ABI_SOCKETS ? FS_RESOLVE_UNIX : 0U);
}

int landlock_ruleset_new(uint64_t scopes)
{
    int abi = landlock_abi();
    struct landlock_handled ruleset = {.files = known_rights(abi),
                                       .scopes = abi >= LANDLOCK_ABI_SCOPES ? scopes : 0};
    return (int)syscall(SYS_landlock_create_ruleset, &ruleset, sizeof(ruleset), 0);
}

int landlock_ruleset_add(int rules, int fd, uint64_t rights)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return -1;
    rights &= known_rights(landlock_abi()) & (S_ISDIR(status.st_mode) ? FS_ALL : FS_FOR_FILES);
    struct path_rule rule = {rights, fd};
    return rights ? (int)syscall(SYS_landlock_add_rule, rules, RULE_PATH_BENEATH, &rule, 0) : 0;
}

int landlock_ruleset_enforce(int rules)
{
    return (int)syscall(SYS_landlock_restrict_self, rules, 0);
}

/*
 * Runs a command on a kernel that seems to lack something:
 *
 *   lesser_kernel [abi=N] [listener] [CALL]... -- COMMAND...
 *
 * `abi=N` caps Landlock's ABI, `listener` takes the one seccomp listener, as WSL2's mirrored
 * networking does, `nftables` hides that, and each other word is a system call that is missing.
 * The jail is static, so no preloaded library could do this.
 */
#include <elf.h>
#include <err.h>
#include <errno.h>
#include <linux/netlink.h>
#include <seccomp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __aarch64__
#define RESULT(registers) (registers).regs[0]
#else
#define RESULT(registers) (registers).rax
#endif

static int hide(scmp_filter_ctx filter, const char *word)
{
    if (strncmp(word, "abi=", 4) == 0)
        return seccomp_rule_add(filter, SCMP_ACT_TRACE(0), SCMP_SYS(landlock_create_ruleset), 1,
                                SCMP_A1(SCMP_CMP_EQ, 0));
    if (strcmp(word, "listener") == 0)
        return seccomp_rule_add(filter, SCMP_ACT_NOTIFY, SCMP_SYS(acct), 0);
    if (strcmp(word, "nftables") == 0)
        return seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPROTONOSUPPORT), SCMP_SYS(socket), 2,
                                SCMP_A0(SCMP_CMP_EQ, AF_NETLINK),
                                SCMP_A2(SCMP_CMP_EQ, NETLINK_NETFILTER));
    return seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), seccomp_syscall_resolve_name(word), 0);
}

static int status_of(int status)
{
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* This process stays, since it holds the listener. */
static int run(char **words)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    for (; strcmp(*words, "--") != 0; words++)
        if (hide(filter, *words) < 0)
            errx(99, "cannot hide %s", *words);
    if (seccomp_load(filter) < 0)
        errx(99, "cannot load the filter");
    pid_t pid = fork();
    if (pid == 0) {
        execvp(words[1], words + 1);
        err(99, "%s", words[1]);
    }
    int status = 0;
    waitpid(pid, &status, 0);
    return status_of(status);
}

static void cap_result(pid_t pid, long most)
{
    struct user_regs_struct registers;
    struct iovec place = {&registers, sizeof(registers)};
    if (ptrace(PTRACE_GETREGSET, pid, NT_PRSTATUS, &place) == 0 && (long)RESULT(registers) > most) {
        RESULT(registers) = (unsigned long)most;
        ptrace(PTRACE_SETREGSET, pid, NT_PRSTATUS, &place);
    }
}

int main(int argc, char **argv)
{
    if (argc > 1 && strncmp(argv[1], "abi=", 4) != 0)
        return run(argv + 1);
    long abi = strtol(argv[1] + 4, NULL, 10);
    pid_t first = fork();
    if (first == 0) {
        raise(SIGSTOP);
        return run(argv + 1);
    }
    int status = 0;
    waitpid(first, &status, WUNTRACED);
    if (ptrace(PTRACE_SEIZE, first, 0,
               PTRACE_O_TRACESECCOMP | PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACEFORK |
                   PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE | PTRACE_O_EXITKILL) < 0)
        err(99, "cannot trace");
    kill(first, SIGCONT);
    for (pid_t pid; (pid = waitpid(-1, &status, __WALL)) > 0;) {
        if (pid == first && !WIFSTOPPED(status))
            break;
        int event = status >> 16;
        bool has_returned = WSTOPSIG(status) == (SIGTRAP | 0x80);
        if (has_returned)
            cap_result(pid, abi);
        ptrace(event == PTRACE_EVENT_SECCOMP ? PTRACE_SYSCALL : PTRACE_CONT, pid, 0,
               event || has_returned ? 0L : (long)WSTOPSIG(status));
    }
    return status_of(status);
}

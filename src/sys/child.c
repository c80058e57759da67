#include "sys/child.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { STATUS_NOT_RUNNABLE = 126, STATUS_NOT_FOUND = 127 };

static const int relayed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};

static int report(const char *program)
{
    int cause = errno;

    fprintf(stderr, "weir: cannot run %s: %s\n", program, g_strerror(cause));
    return cause == ENOENT ? STATUS_NOT_FOUND : STATUS_NOT_RUNNABLE;
}

/*
 * A terminal signals the whole foreground group, so the child has had those already. Only a
 * hang-up goes to the session's leader alone.
 */
static gboolean reached_child(const siginfo_t *info)
{
    return info->si_code == SI_KERNEL && info->si_signo != SIGALRM &&
           (info->si_signo != SIGHUP || getsid(0) != getpid());
}

static int relay_signals(pid_t child, const sigset_t *awaited)
{
    int status = 0;

    while (waitpid(child, &status, WNOHANG) == 0) {
        siginfo_t info;
        int number = sigwaitinfo(awaited, &info);

        if (number > 0 && number != SIGCHLD && !reached_child(&info))
            kill(child, number);
    }
    return status;
}

int child_run(char **argv)
{
    sigset_t awaited, original;

    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    for (size_t i = 0; i < G_N_ELEMENTS(relayed); i++)
        sigaddset(&awaited, relayed[i]);
    sigprocmask(SIG_BLOCK, &awaited, &original);
    (void)signal(SIGCHLD, SIG_DFL); /* were it ignored, the status would be thrown away */

    pid_t child = fork();
    if (child < 0)
        return W_EXITCODE(report(argv[0]), 0);
    if (child > 0)
        return relay_signals(child, &awaited);

    prctl(PR_SET_PDEATHSIG, SIGKILL); /* the one signal that cannot be relayed */
    sigprocmask(SIG_SETMASK, &original, NULL);
    execvp(argv[0], argv);
    _exit(report(argv[0]));
}

int child_imitate(int status)
{
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);

    int number = WTERMSIG(status);
    sigset_t fatal;

    sigemptyset(&fatal);
    sigaddset(&fatal, number);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* our core would replace the child's */
    (void)signal(number, SIG_DFL);
    (void)raise(number);
    sigprocmask(SIG_UNBLOCK, &fatal, NULL);
    return 128 + number; /* a container's first process does not die of its own signals */
}

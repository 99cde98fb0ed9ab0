#include "loader/cli/password.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/select.h>
#include <termios.h>
#include <unistd.h>

#include "loader/cli/log.h"
#include "loader/cli/signals.h"
#include "pghaul.h"

/* Bounds the wait when a signal comes just before select() starts. */
#define RECHECK_MICROSECONDS 200000

static int open_terminal(void)
{
    return open("/dev/tty", O_RDWR | O_NOCTTY | O_CLOEXEC);
}

bool password_can_ask(void)
{
    int terminal = open_terminal();

    if (terminal >= 0)
        close(terminal);
    return terminal >= 0;
}

/* poll() doesn't work on /dev/tty everywhere. */
static bool is_readable(int terminal)
{
    struct timeval limit = {.tv_usec = RECHECK_MICROSECONDS};
    fd_set readable;

    FD_ZERO(&readable);
    FD_SET(terminal, &readable);

    int ready = select(terminal + 1, &readable, NULL, NULL, &limit);
    return ready > 0 || (ready < 0 && errno != EINTR);
}

static int read_line(password *out, int terminal)
{
    while (!signals_exit_code()) {
        if (!is_readable(terminal))
            continue;

        /* In canonical mode, one read is one line. */
        ssize_t count = read(terminal, out->text, sizeof out->text - 1);
        if (count >= 0) {
            out->text[count] = '\0';
            out->text[strcspn(out->text, "\r\n")] = '\0';
            return PGHAUL_OK;
        }
        if (errno != EINTR && errno != EAGAIN)
            return PGHAUL_FAILED;
    }
    return PGHAUL_INTERRUPTED;
}

static int ask_without_echo(password *out, int terminal)
{
    struct termios before, silent;

    if (terminal >= FD_SETSIZE || tcgetattr(terminal, &before) < 0)
        return PGHAUL_FAILED;
    silent = before;
    silent.c_lflag = (silent.c_lflag | ICANON) & ~(tcflag_t)(ECHO | ECHONL);
    if (tcsetattr(terminal, TCSAFLUSH, &silent) < 0)
        return PGHAUL_FAILED;

    dprintf(terminal, "Password: ");
    int code = read_line(out, terminal);
    tcsetattr(terminal, TCSAFLUSH, &before);
    dprintf(terminal, "\n");
    return code;
}

int password_ask(password *out)
{
    int terminal = open_terminal();

    if (terminal < 0) {
        log_message("error", "there is no terminal on which to ask for a password");
        log_message("hint", "use a password file (~/.pgpass) or PGPASSWORD");
        return PGHAUL_USAGE;
    }

    int code = ask_without_echo(out, terminal);
    close(terminal);
    if (code == PGHAUL_FAILED)
        log_message("error", "could not read a password from the terminal");
    return code;
}

void password_erase(password *secret)
{
    /* A memset() of memory that isn't read again may be optimised away. */
    volatile char *text = secret->text;

    for (size_t i = 0; i < sizeof secret->text; i++)
        text[i] = '\0';
}

#include "base/spelling.h"
#include "cli/commands.h"
#include "cli/options.h"
#include "sys/files.h"

#include <locale.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *operands, *summary;
} Command;

static const Command commands[] = {
    {"serve", command_serve, NULL, "Run the proxy in the foreground"},
    {"run", command_run, "[--] COMMAND [ARGUMENT...]",
     "Run a command with its HTTP and HTTPS requests going through weir"},
    {"env", command_env, NULL, "Print the variables that send a shell's requests through weir"},
    {"get", command_get, "URL", "Fetch a URL through the gate, and print the body"},
    {"watch", command_watch, "URL", "Print each new answer of a URL, as often as is safe"},
    {"status", command_status, NULL, "Show the gates, quotas, queues, polls and calls saved"},
    {"log", command_log, "[API|HOST]", "Show the requests and holds in the ledger"},
    {"check", command_check, NULL, "Validate the config, and forecast the calls it can cost"},
    {"explain", command_explain, "URL", "Show what a request would do now, and why; send nothing"},
    {"is-stale", command_is_stale, "PATTERN CACHED",
     "Tell whether a week pattern makes a copy of that time stale"},
    {"purge", command_purge, "URL|PATTERN|API", "Forget cached copies"},
    {"hold", command_hold, "API|HOST [DURATION]", "Shut a gate for a time, or until released"},
    {"release", command_release, "API|HOST", "Lift a gate's holds"},
    {"cancel", command_cancel, "NUMBER|ID|URL", "Stop a poll"},
    {"reload", command_reload, NULL, "Have the running proxy read its config again"},
};

static void print_usage(FILE *stream)
{
    fputs("Usage: weir COMMAND [OPTION...]\n\n"
          "A caching HTTP proxy that keeps you within an API's rate limits.\n\n"
          "Commands:\n",
          stream);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        fprintf(stream, "  %-10s %s\n", commands[i].name, commands[i].summary);
    fputs("\nSee `weir COMMAND --help`, weir(1), weir.conf(5) and weir(7).\n", stream);
}

static const Command *find_command(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        if (strcmp(commands[i].name, name) == 0)
            return &commands[i];
    return NULL;
}

static int refuse_command(const char *word)
{
    Spelling spelling = {.typed = word};

    if (word[0] == '-')
        return command_misused("a command must come before \"%s\"", word);
    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
        spelling_offer(&spelling, commands[i].name);
    if (spelling.best)
        return command_misused("unknown command \"%s\" (did you mean \"%s\"?)", word,
                               spelling.best);
    return command_misused("unknown command \"%s\"", word);
}

static int run_command(int argc, char **argv)
{
    const Command *command = find_command(argv[0]);

    if (!command)
        return refuse_command(argv[0]);

    g_autofree char *title = g_strconcat("weir ", command->name, NULL);
    g_set_prgname(title);
    options_describe(command->operands, command->summary);
    return command->run(argc, argv);
}

static int run(int argc, char **argv)
{
    const char *word = argc > 1 ? argv[1] : NULL;

    if (!word) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(word, "--version") == 0 || strcmp(word, "-V") == 0) {
        puts(PACKAGE_STRING);
        return 0;
    }
    if (strcmp(word, "help") == 0 && argc > 2)
        return run_command(2, (char *[]){argv[2], (char[]){"--help"}, NULL});
    if (strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0) {
        print_usage(stdout);
        return 0;
    }
    return run_command(argc - 1, argv + 1);
}

int main(int argc, char **argv)
{
    files_reserve_streams();
    (void)setlocale(LC_CTYPE, "");

    int status = run(argc, argv);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    perror("weir: cannot write the output");
    return status == 0 ? EXIT_FAILED : status;
}
